"""Counts in sentences."""


def counted(number: int, one: str, many: str | None = None) -> str:
    """`many` is needed unless `one` ends in a noun with a regular plural."""
    many = many or one + ("es" if one.endswith(("s", "x")) else "s")
    return f"{number:,} {one if number == 1 else many}"
