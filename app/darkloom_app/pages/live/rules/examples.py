"""The rules that a new one may start from, and a name for it."""

from collections.abc import Sequence
from itertools import count

from darkloom.datasets.file_names import folded
from darkloom.live.regions import LONGEST_NAME, Region
from darkloom.live.rules import Condition, ModelClasses, Rule
from darkloom.wording import listed
from darkloom_app.pages.live.rules.classes import offered

WAIT_S = 5
GOOD = ("good", "ok", "pass")
EMPTY = ("nothing", "empty", "background", "none")
MOST_GUESSED_PARTS = 20


def examples(model: ModelClasses, regions: Sequence[Region]) -> list[Rule]:
    """Each is named by what it is for, and has the model's own classes."""
    names = offered(model)
    only_good = (Condition(other_than=_likely(names, GOOD), at_most=0),)
    if not model.gives_boxes:
        return _for_classifier(names, only_good)
    zone = next((it.name for it in regions if not it.is_line), "")
    line = next((it.name for it in regions if it.is_line), zone)
    person, screw = _likely(names, ["person"]), _likely(names, ["screw"])
    clip = _likely([it for it in names if it != screw], ["clip"])
    kit = Condition(screw, exactly=4), Condition(clip, exactly=1)
    someone = (Condition(person, at_least=1),)
    lingering = (Condition(person, at_most=0, min_stay_s=WAIT_S),)
    rules = [
        Rule("Something must be here", someone, zone),
        Rule("Something must not be here", (Condition(person, at_most=0),), zone),
        Rule("Exact counts, such as 4 screws and 1 clip", kit[: len(names) or None], zone),
        Rule(f"Nobody may stay for over {WAIT_S} s", lingering, zone),
        Rule(
            f"Someone must be here, and may be away for {WAIT_S} s", someone, zone, grace_s=WAIT_S
        ),
        Rule("Fail each passing part whose class is not good", only_good, line, "part"),
    ]
    return rules[:-1] if len(names) == 1 else rules


def suggested_name(rule: Rule) -> str:
    subjects = listed(list(dict.fromkeys(map(_subject, rule.conditions))))
    place = f" {'at' if rule.each == 'part' else 'in'} {rule.region}" if rule.region else ""
    words = "".join(it if it.isprintable() else " " for it in subjects + place).strip() or "Rule"
    return words[0].upper() + words[1:]


def free_name(name: str, others: Sequence[Rule]) -> str:
    taken = {folded(it.name) for it in others}
    endings = (f" {n}" if n > 1 else "" for n in count(1))
    names = (name[: LONGEST_NAME - len(it)] + it for it in endings)
    return next(it for it in names if folded(it) not in taken)


def _for_classifier(names: Sequence[str], only_good: tuple[Condition, ...]) -> list[Rule]:
    parts = tuple(it for it in names if folded(it) not in EMPTY)
    parts = parts if len(parts) < len(names) <= MOST_GUESSED_PARTS else ()
    return [
        Rule("Fail while the class is not good", only_good),
        Rule("Fail each passing part whose class is not good", only_good, "", "part", parts),
    ]


def _likely(names: Sequence[str], wanted: Sequence[str]) -> str:
    return next((it for it in names if folded(it) in wanted), (names or wanted)[0])


def _subject(it: Condition) -> str:
    if 0 not in (it.exactly, it.at_most):
        return it.label or "objects"
    if it.other_than:
        return f"only {it.other_than}"
    return f"no {it.label or 'object'}{' stays' if it.min_stay_s else ''}"
