"""From the words of a command line to typed values.

A command declares itself by its signature: after the host, its positional parameters are the
arguments and its keyword-only ones the flags.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, get_args

from darkloom.errors import DarkloomError

Command: TypeAlias = Callable[..., None]

Fraction: TypeAlias = Annotated[float, "a number from 0 to 1", 0, 1]
Positive: TypeAlias = Annotated[float, "a number above 0", 1e-6, 1e6]
Count: TypeAlias = Annotated[int, "a whole number from 0 up", 0, 2**62]
AtLeastOne: TypeAlias = Annotated[int, "a whole number above 0", 1, 10**9]


def flags_of(command: Command) -> dict[str, Parameter]:
    parameters = inspect.signature(command).parameters.values()
    return {f"-{it.name}": it for it in parameters if it.kind == it.KEYWORD_ONLY}


def bind(
    name: str, command: Command, arguments: Sequence[str], flags: Mapping[str, str | None]
) -> tuple[list[Any], dict[str, Any]]:
    """The typed arguments and keywords to call it with, after the host."""
    wanted, known = _positionals(command), flags_of(command)
    if wanted[-1].kind == Parameter.VAR_POSITIONAL:
        wanted[-1:] *= max(len(arguments) - len(wanted) + 1, 1)
    required = [it for it in (*wanted, *known.values()) if it.default is it.empty]
    given = {*wanted[: len(arguments)], *(known[flag] for flag in flags)}
    if missing := [it for it in required if it not in given]:
        raise DarkloomError(f"{_title(missing[0])} is missing. Usage: {usage(name, command)}")
    if extra := arguments[len(wanted) :]:
        raise DarkloomError(f"{extra[0]!r} is one argument too many. Usage: {usage(name, command)}")
    keywords = {known[flag].name: _convert(known[flag], text) for flag, text in flags.items()}
    return list(map(_convert, wanted, arguments)), keywords


def usage(name: str, command: Command) -> str:
    words = [name]
    for it in (*_positionals(command), *flags_of(command).values()):
        word = _title(it) + "..." * (it.kind == it.VAR_POSITIONAL)
        if it.kind == it.KEYWORD_ONLY and it.annotation is not bool:
            word += " " + {Path: "FILE", str: "TEXT"}.get(_kind(it), "N")
        words.append(word if it.default is it.empty else f"[{word}]")
    return " ".join(words)


def _positionals(command: Command) -> list[Parameter]:
    _, *parameters = inspect.signature(command).parameters.values()
    return [it for it in parameters if it.kind != it.KEYWORD_ONLY]


def _title(it: Parameter) -> str:
    return f"-{it.name}" if it.kind == it.KEYWORD_ONLY else it.name.upper()


def _kind(it: Parameter) -> Any:
    is_optional = isinstance(it.annotation, UnionType) or NoneType in get_args(it.annotation)
    return get_args(it.annotation)[0] if is_optional else it.annotation


def _convert(it: Parameter, text: str | None) -> Any:
    kind = _kind(it)
    if text is None:
        raise DarkloomError(f"{_title(it)} needs a value after it.")
    if kind is bool:
        return True
    if kind in (str, Path):
        return kind(text)
    number_type, expected, least, most = get_args(kind)
    try:
        number = number_type(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise DarkloomError(f"{_title(it)} must be {expected}, not {text!r}.")
    return number
