"""Choosing the command, and sorting its flags into those used, idle and refused."""

from collections.abc import Callable, Sequence

from darkloom.errors import DarkloomError
from darkloom.layers.options import suggestion
from darkloom.training.mpi import together
from darkloom.training.ranks import Ranks
from darkloom.upstream import (
    anchors,
    cards,
    classifier,
    demo,
    detector_map,
    detector_test,
    detector_train,
    detector_valid,
    rnn,
    weights_tools,
)
from darkloom.upstream.arguments import Command, bind, flags_of, split_flags, usage
from darkloom.upstream.host import Host, LiveRequest, say, silent_unless_first, tell

COMMANDS: dict[str, Command] = {
    "detector train": detector_train.train,
    "detector test": detector_test.test,
    "detector map": detector_map.mean_average_precision,
    "detector valid": detector_valid.valid,
    "detector recall": detector_valid.recall,
    "detector demo": demo.demo,
    "detector calc_anchors": anchors.calc_anchors,
    "detect": detector_test.detect,
    "partial": weights_tools.partial,
    "average": weights_tools.average,
    "classifier train": classifier.train,
    "classifier predict": classifier.predict,
    "classifier valid": classifier.valid,
    "classify": classifier.classify,
    "rnn train": rnn.train,
    "rnn generate": rnn.generate,
    "rnn valid": rnn.valid,
}

_NO_PORTS = "Darkloom opens no network connections for its results"
REFUSED = {
    "-mjpeg_port": f"{_NO_PORTS}. See chart.png, or use -out_filename",
    "-json_port": f"{_NO_PORTS}. Use -json_file_output",
    "-http_post_host": f"{_NO_PORTS}. Use -json_file_output",
    "-benchmark_layers": "layers are fused, so they cannot be timed one by one",
    "-cuda_debug_sync": "it serves Darknet's own CUDA code",
    "-dontuse_opencv": "pictures are always decoded by OpenCV",
}
_SHARED = ("detector train", "classifier train")
"""What several ranks can do together."""
# For these, whether a value follows.
_IDLE_EVERYWHERE = {"-avgframes": True, "-show": False}
_QUIETLY_IDLE = "-dont_show"


def run(
    words: Sequence[str],
    show_live: Callable[[LiveRequest], None],
    restart_in_ranks: Callable[[int], None],
) -> None:
    """`words` are what follows `darknet` on its command line."""
    with together() as ranks, silent_unless_first(ranks):
        _run(words, ranks, show_live, restart_in_ranks)


def _run(
    words: Sequence[str],
    ranks: Ranks,
    show_live: Callable[[LiveRequest], None],
    restart_in_ranks: Callable[[int], None],
) -> None:
    if not words or words[0] in ("-h", "-help", "--help"):
        return say("\n".join(usage(name, command) for name, command in COMMANDS.items()))
    arguments, flags = split_flags(words, _takes_value)
    name = _command_name(arguments)
    command, asked = COMMANDS[name], cards.devices_asked(flags)
    if "--help" in flags:
        return say(usage(name, command))
    for flag in [flag for flag in flags if flag not in flags_of(command)]:
        if flag not in (*cards.TAKES_VALUE, _QUIETLY_IDLE):
            tell(f"{flag} has no effect on `{name}`.")
        del flags[flag]
    positionals, keywords = bind(name, command, arguments[len(name.split()) :], flags)
    if name not in _SHARED and ranks.count > 1:
        raise DarkloomError(f"Several ranks can run only `{'` or `'.join(_SHARED)}`.")
    if name not in _SHARED and asked[1:]:
        tell(f"`{name}` uses only the first of -gpus.")
        del asked[1:]
    devices = cards.devices_at_hand(asked)
    if len(devices) > 1 and ranks.count == 1:
        return restart_in_ranks(len(devices))
    host = Host(cards.device_for(ranks, devices), show_live, ranks)
    return command(host, *positionals, **keywords)


def _takes_value(flag: str) -> bool:
    known = {**cards.TAKES_VALUE, **_IDLE_EVERYWHERE, "--help": False}
    for command in COMMANDS.values():
        known |= {name: it.annotation is not bool for name, it in flags_of(command).items()}
    if flag in REFUSED:
        raise DarkloomError(f"{flag} is not supported: {REFUSED[flag]}.")
    if flag not in known:
        raise DarkloomError(f"There is no flag {flag}.{suggestion(flag, known)}")
    return known[flag]


def _command_name(arguments: Sequence[str]) -> str:
    for name in COMMANDS:
        if name.split() == arguments[: len(name.split())]:
            return name
    has_group = any(name.split()[:-1] == arguments[:1] for name in COMMANDS)
    asked = " ".join(arguments[: 1 + has_group])
    raise DarkloomError(f"`{asked}` is not supported. The commands are: {', '.join(COMMANDS)}.")
