"""Where training goes on: on a device that this machine has, and for each rank on its own card."""

from darkloom.kernels.cuda import diagnosis
from darkloom.kernels.devices import card_of, resolve
from darkloom.training.ranks import Ranks

_FULL_PRECISION = ":float32"


def require_device(name: str) -> None:
    if (card := card_of(name)) is not None:
        diagnosis.require_gpu(card)


def device_at_hand(name: str) -> tuple[str, str]:
    """This device or, if the machine lacks it, the next best and a note that says so."""
    if (card := card_of(name)) is None:
        return resolve(name).name, ""
    found = diagnosis.diagnose()
    if not found.usable:
        return "cpu", f"The GPU cannot be used, so the CPU is. {found.advice}"
    if card in found.usable:
        return name, ""
    first = found.usable[0]
    return _with_card(name, first), f"GPU {card} cannot be used here, so GPU {first} is."


def own_device(name: str, ranks: Ranks) -> str:
    """The ranks of a machine take its cards in turn, beginning with the one that is named."""
    if ranks.count == 1 or (first := card_of(name)) is None:
        return name
    diagnosis.require_gpu(first)
    cards = diagnosis.diagnose().usable
    return _with_card(name, cards[(cards.index(first) + ranks.local_rank) % len(cards)])


def _with_card(name: str, card: int) -> str:
    return f"cuda:{card}{_FULL_PRECISION * name.lower().endswith(_FULL_PRECISION)}"
