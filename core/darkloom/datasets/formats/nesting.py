"""A limit on nesting, so that no parser depends on the room left on its thread's stack."""

import numpy as np

MAX_NESTING = 100
TOO_DEEP = f"is nested over the limit of {MAX_NESTING} levels."

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_CHUNK = 2**20


def is_too_deep(json: bytes) -> bool:
    """Counts the brackets outside strings. msgspec has no limit of its own but the stack's."""
    unescaped = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    if len(marks) <= MAX_NESTING:
        return False
    depth, was_quoted = 0, False
    for start in range(0, len(marks), _CHUNK):
        chunk = marks[start : start + _CHUNK]
        quoted = np.logical_xor.accumulate(chunk == ord('"')) ^ was_quoted
        opens = (chunk == ord("[")) | (chunk == ord("{"))
        closes = (chunk == ord("]")) | (chunk == ord("}"))
        depths = depth + np.cumsum((opens.view(np.int8) - closes.view(np.int8)) * ~quoted)
        if depths.max() > MAX_NESTING:
            return True
        depth, was_quoted = depths[-1], quoted[-1]
    return False
