"""Choosing the augmentation, so that no change to a picture makes its labels untrue."""

from collections.abc import Sequence

from darkloom.runs.request import Settings
from darkloom.training import sided_names
from darkloom.training.dataset_statistics import DatasetStatistics
from darkloom.training.distinctions import Cue, changed_by_flip
from darkloom.training.recipe_options import Augmentation
from darkloom.wording import counted


def choose_augmentation(
    settings: Settings, stats: DatasetStatistics, usual: Augmentation
) -> tuple[Augmentation, str]:
    """And the reasons, in words. `usual` answers what neither settings nor pictures do."""
    names, cues = [f"“{name}”" for name in stats.classes], stats.fragile_cues
    partners = sided_names.partners(stats.classes)
    swaps = tuple(number if it is None else it for number, it in enumerate(partners))
    harm = "" if settings.mirror is False else _harm_of_flip(stats, names, partners, swaps)
    flip = not harm if settings.mirror is None else settings.mirror
    pairs = [(names[a], names[b]) for a, b in enumerate(swaps) if a < b and flip]
    colour_matters = _either(settings.colour_matters, usual.colour_matters)
    by_place = cues.get(Cue.SIDE) or cues.get(Cue.HEIGHT) if settings.mosaic is None else None
    by_size, by_shade = cues.get(Cue.SIZE), cues.get(Cue.SHADE) if colour_matters else None
    augmentation = Augmentation(
        flip=flip,
        flipped_classes=swaps if pairs else (),
        rot90=_either(settings.turn, usual.rot90),
        colour_matters=colour_matters,
        mosaic=_either(settings.mosaic, usual.mosaic) and not by_place,
        zoom=not by_size,
        recolour=not by_shade,
    )
    others = (
        f"{effect}, since {names[pair[0]]} and {names[pair[1]]} differ in {cue}."
        for pair, effect, cue in (
            (by_size, "Pictures are not zoomed", "size"),
            (by_shade, "Colours are left as they are", "shade"),
            (by_place, "There are no mosaics", "place"),
        )
        if pair
    )
    return augmentation, " ".join((_flip_in_words(settings.mirror, harm, pairs), *others))


def _harm_of_flip(
    stats: DatasetStatistics,
    names: Sequence[str],
    partners: Sequence[int | None],
    swaps: Sequence[int],
) -> str:
    """A clause, or nothing. One class is enough: others like it may be too rare to be noticed."""
    if writing := sided_names.writing(stats.classes):
        return f"{names[writing[0]]} is named like a letter or a number"
    if None in partners:
        return f"{names[partners.index(None)]} has a side, and no class is clearly its opposite"
    if stats.crops and (changed := changed_by_flip(stats.crops, swaps)):
        return f"{names[changed[0]]} looks different in a mirror"
    if (pair := stats.fragile_cues.get(Cue.SIDE)) and swaps[pair[0]] == pair[0]:
        return f"{names[pair[0]]} and {names[pair[1]]} each keep to their own side"
    return ""


def _flip_in_words(answer: bool | None, harm: str, pairs: Sequence[tuple[str, str]]) -> str:
    if answer is False:
        return "Pictures are not mirrored, as you chose for this project."
    if harm and not answer:
        return f"Pictures are not mirrored, since {harm}."
    words = "Half the pictures are mirrored"
    if answer:
        words += ", as you chose for this project" + f", although {harm}" * bool(harm)
    if pairs:
        words += ". In those, {} and {} swap".format(*pairs[0])
    if pairs[1:]:
        words += f", and so {'do' if pairs[2:] else 'does'} {counted(len(pairs) - 1, 'more pair')}"
    return words + "."


def _either(given: bool | None, usual: bool) -> bool:
    return usual if given is None else given
