"""Telling which of a dataset's folders are classes, which are splits, and which only wrap them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.layout import PICTURE_FOLDERS, split_ending, split_named
from darkloom.datasets.formats.references import Parts
from darkloom.datasets.records import Split, clean_class_name

UNLABELLED = "unlabelled"
_NO_CLASS = (UNLABELLED, "unlabeled", "unknown")
"""Loaders that insist on a class folder make people put a test set into one of these."""
_HELD_OUT = {
    **dict.fromkeys(("dev", "eval", "evaluation"), (Split.VAL, Split.TEST)),
    "holdout": (Split.TEST, Split.VAL),
}
"""Beside a train folder, each is the first of its splits that the dataset lacks."""


class FolderRole(NamedTuple):
    """What its place says about the pictures in a folder."""

    class_folder: Parts = ()
    """It or one around it. Empty if its pictures have no class."""
    split: Split | None = None


class ClassLayout:
    """Folders are given by their names below the source."""

    def __init__(
        self, folders: Iterable[Parts], known: Collection[str] = (), export: Parts | None = None
    ) -> None:
        """`folders` hold pictures. A `known` class is never a wrapper. An `export` is our own."""
        self._with_pictures = set(folders)
        self._children: dict[Parts, dict[Parts, None]] = defaultdict(dict)
        for folder in sorted(self._with_pictures):
            for depth in range(len(folder)):
                self._children[folder[:depth]][folder[: depth + 1]] = None
        self._known, self._is_export = set(map(folded, known)), export is not None
        self.roles = dict.fromkeys(self._with_pictures, FolderRole())
        self.beside_splits: list[Parts] = []
        """The folders that lie next to the splits, but are not named as one."""
        top = self._unwrapped(()) if export is None else export
        if splits := self._splits_of_classes(top):
            self._read_splits(top, splits)
        else:
            for folder in self._children[top]:
                self._read_class(folder)

    def class_names(self) -> dict[Parts, str]:
        """By class folder. `Cat` is `cat`, unless some folder holds both, as with letters."""
        roles = sorted(self.roles.values(), key=lambda it: (it.split != Split.TRAIN, it[0]))
        names = {it[0]: clean_class_name(it[0][-1]) for it in roles if it.class_folder}
        neighbours, firsts = defaultdict(set), dict[str, str]()
        for folder, name in names.items():
            neighbours[folder[:-1], folded(name)].add(name)
            firsts.setdefault(folded(name), name)
        apart = {key for (_, key), spellings in neighbours.items() if len(spellings) > 1}
        return {
            folder: name if folded(name) in apart else firsts[folded(name)]
            for folder, name in names.items()
            if name
        }

    def _unwrapped(self, top: Parts) -> Parts:
        """Down through the lone folders that zips and downloads put around a dataset."""
        while len(self._children[top]) == 1 and not self._splits_of_classes(top):
            [only] = self._children[top]
            fewest_inside = 2 if only in self._with_pictures else 1
            if len(self._children[only]) < fewest_inside or folded(only[-1]) in self._known:
                break
            top = only
        return top

    def _splits_of_classes(self, top: Parts) -> dict[Parts, Split]:
        """The subfolders that are splits. One called `train` among `car` and `bus` is a class."""
        children = list(self._children[top])
        named = {it: split for it in children if (split := split_named(it[-1]))}
        if Split.TRAIN in named.values() and not self._is_export:
            named = self._with_held_out(named, children)
        ending = {it: split for it in children if (split := split_ending(it[-1]))}
        if self._is_export or len(named) == len(children):
            return named
        if len(set(ending.values())) > 1:  # Such as seg_train and seg_test.
            are_deep = any(self._children[it] and it not in self._with_pictures for it in ending)
            return ending | named if are_deep or len(ending) == len(children) else {}
        # Such as train/cat and train/dog, beside one pile of pictures to try a model on.
        deep = [it for it in children if len(self._children[it]) > 1]
        return named if len(children) == 2 and deep == list(named) else {}

    def _with_held_out(
        self, named: dict[Parts, Split], folders: Iterable[Parts]
    ) -> dict[Parts, Split]:
        for folder in folders:
            free = [it for it in _HELD_OUT.get(folded(folder[-1]), ()) if it not in named.values()]
            if free and self._children[folder]:
                named = named | {folder: free[0]}
        return named

    def _read_splits(self, top: Parts, splits: Mapping[Parts, Split]) -> None:
        for folder, split in splits.items():
            self._give(folder, FolderRole((), split))
            for class_folder in self._children[self._inside_split(folder, split)]:
                self._give(class_folder, FolderRole(class_folder, split))
        classes = {folded(it.class_folder[-1]) for it in self.roles.values() if it.class_folder}
        self.beside_splits = [it for it in self._children[top] if it not in splits]
        for other in self.beside_splits:
            for folder in self._below(other):
                if folded(other[-1]) == UNLABELLED:
                    self.roles[folder] = FolderRole((), split_named(folder[-1]))
                else:
                    around = (folder[:end] for end in range(len(other), len(folder) + 1))
                    found = (it for it in around if folded(it[-1]) in classes)
                    self.roles[folder] = FolderRole(next(found, ()))

    def _inside_split(self, folder: Parts, split: Split) -> Parts:
        """Past the likes of train/train, train/images and test/unknown."""
        while len(self._children[folder]) == 1 and not self._is_export:
            [only] = self._children[folder]
            name = folded(only[-1])
            is_pile = split == Split.TEST and name in _NO_CLASS
            is_repeat = name == folded(folder[-1]) or split_named(name) == split
            if not (is_pile or is_repeat or name in PICTURE_FOLDERS) or self._is_a_class(only):
                break
            folder = only
        return folder

    def _is_a_class(self, folder: Parts) -> bool:
        """Whether a split's only folder is a known class, or one of several in another split."""
        name = folded(folder[-1])
        others = (it for it in self._with_pictures if len(it) >= len(folder))
        is_listed = (folded(it[-1]) == name and len(self._children[it[:-1]]) > 1 for it in others)
        return folder in self._with_pictures and (name in self._known or any(is_listed))

    def _read_class(self, folder: Parts) -> None:
        """Its splits may lie inside it."""
        self._give(folder, FolderRole(folder))
        children = self._children[folder]
        splits = {it: split for it in children if (split := split_named(it[-1]))}
        if len(splits) == len(children) or len(set(splits.values())) > 1:
            for child, split in splits.items():
                self._give(child, FolderRole(folder, split))

    def _give(self, top: Parts, role: FolderRole) -> None:
        self.roles |= dict.fromkeys(self._below(top), role)

    def _below(self, top: Parts) -> Iterator[Parts]:
        """It and the folders in it, as far as they hold pictures."""
        if top in self._with_pictures:
            yield top
        for child in self._children[top]:
            yield from self._below(child)
