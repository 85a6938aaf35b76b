"""Cutting work into blocks of even size."""


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def even_block(count: int, most: int, multiple: int = 1) -> int:
    """A block size near `most` that cuts `count` into parts of nearly equal size."""
    return round_up(ceil_div(count, ceil_div(count, max(most, 1))), multiple)


def paired_block(count: int, most: int, multiple: int = 1) -> int:
    """The same for an even number of parts, so that with few, two threads still end together."""
    parts = ceil_div(count, max(most, 1))
    return round_up(ceil_div(count, parts if parts == 1 else round_up(parts, 2)), multiple)
