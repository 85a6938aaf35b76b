"""All that differs between one kind of model and another, behind one interface.

Each package in `darkloom.tasks` has a `TASK`. Importing one must not load the engine.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from darkloom.datasets.records import Dataset, LabelKind
from darkloom.errors import DarkloomError
from darkloom.evaluation.scores import Scores
from darkloom.inference.manifest import Manifest

if TYPE_CHECKING:
    from darkloom.evaluation.scorer import Scorer
    from darkloom.inference.predictor import Predictor
    from darkloom.layers.architecture import Architecture
    from darkloom.models.network import Network
    from darkloom.runs.deployment.exporter import Exporter
    from darkloom.runs.planning import Planner
    from darkloom.training.objective import Objective

_PACKAGE = "darkloom.tasks"


class Task(ABC):
    name: ClassVar[str]
    """That of its package. Runs and exports store it."""
    noun: ClassVar[str]
    """What a person calls its models."""
    label_kind: ClassVar[LabelKind]
    scores_type: ClassVar[type[Scores]]
    is_default: ClassVar[bool] = False
    """Whether projects with its kind of labels train it unless asked otherwise."""

    @abstractmethod
    def fits(self, architecture: "Architecture") -> bool:
        """Whether a cfg that comes without a manifest is a model of this task."""

    @abstractmethod
    def class_count(self, architecture: "Architecture") -> int:
        """Raises `FileError` for a cfg that cannot do this task."""

    @abstractmethod
    def predictor(self, network: "Network", manifest: Manifest) -> "Predictor": ...

    def plain_manifest(self) -> Manifest:
        """For a cfg that comes without one."""
        return Manifest(task=self.name)

    @abstractmethod
    def exporter(self, predictor: "Predictor") -> "Exporter": ...

    @abstractmethod
    def planner(self, dataset: Dataset) -> "Planner[Any]":
        """Raises `TooFewLabels` if the train split has nothing to learn."""

    @abstractmethod
    def objective(
        self, architecture: "Architecture", class_counts: Sequence[int]
    ) -> "Objective": ...

    @abstractmethod
    def scorer(self, classes: Sequence[str]) -> "Scorer": ...


@cache
def tasks() -> dict[str, Task]:
    packages = pkgutil.iter_modules(import_module(_PACKAGE).__path__)
    return {it.name: import_module(f"{_PACKAGE}.{it.name}").TASK for it in packages}


def task_named(name: str) -> Task:
    if name not in tasks():
        raise DarkloomError(f"There is no task {name[:40]!r}. There are: {', '.join(tasks())}.")
    return tasks()[name]


def task_for(kind: LabelKind) -> Task:
    return next(it for it in tasks().values() if it.is_default and it.label_kind == kind)
