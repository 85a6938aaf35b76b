"""The text of an export's detect.py: a task's template, with all that it imports from us.

Modules are copied in whole, so their names must not clash, and they must import ours with `from`.
"""

import ast
import sys
from collections.abc import Iterable
from importlib import import_module
from itertools import takewhile
from pathlib import Path

from darkloom.files import read_text

SCRIPT = "detect.py"
TEMPLATES = "darkloom_resources.deploy"
_MAIN = 'if __name__ == "__main__":'


class Module:
    """Its source, cut after the docstring and after the imports that follow that."""

    def __init__(self, name: str) -> None:
        package, *rest = name.split(".")
        root = Path(import_module(package).__path__[0])
        self.name, self.path = name, root.joinpath(*rest).with_suffix(".py")
        source = read_text(self.path, limit_mb=1).replace("\r\n", "\n")
        tree = ast.parse(source)
        imports = [
            *takewhile(lambda it: isinstance(it, ast.Import | ast.ImportFrom), tree.body[1:])
        ]
        self.docstring = ast.get_docstring(tree) or ""
        self.needs = [ours for it in imports if (ours := _our_module(it))]
        self.imports = [it for it in imports if not _our_module(it)]
        self.code = "\n".join(source.split("\n")[imports[-1].end_lineno :]).strip()


def script_text(template: str) -> str:
    """The classes that a user calls come first, and what they borrow from the core after them."""
    *others, own = modules = carried_modules(template)
    classes, main = own.code.split(_MAIN)
    shared = [it.code for it in others if it.name.startswith(TEMPLATES)]
    borrowed = [_introduced(it) for it in others if not it.name.startswith(TEMPLATES)]
    imports = _merged(statement for it in modules for statement in it.imports)
    body = "\n\n\n".join([*shared, classes.strip(), *borrowed, _MAIN + main])
    return f'"""{own.docstring}\n"""\n\n{imports}\n\n{body}\n'


def carried_modules(template: str) -> list[Module]:
    """Each comes after those that it needs."""
    found: dict[str, Module] = {}

    def visit(name: str) -> None:
        if name not in found:
            for needed in (module := Module(name)).needs:
                visit(needed)
            found[name] = module

    visit(f"{TEMPLATES}.{Path(template).stem}")
    return list(found.values())


def _our_module(statement: ast.stmt) -> str:
    name = statement.module if isinstance(statement, ast.ImportFrom) else None
    return name if name and name.startswith("darkloom") else ""


def _introduced(module: Module) -> str:
    heading = f"Copied from {module.name}, so that both give the same answers."
    lines = [heading, *module.docstring.splitlines()]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + f"\n\n{module.code}"


def _merged(imports: Iterable[ast.stmt]) -> str:
    """Sorted, with the standard library's in a block of their own."""
    names: dict[tuple[bool, str], set[str]] = {}
    for statement in imports:
        if isinstance(statement, ast.ImportFrom):
            taken = names.setdefault((True, statement.module or ""), set())
            taken.update(map(ast.unparse, statement.names))
        elif isinstance(statement, ast.Import):
            names |= {(False, ast.unparse(it)): set() for it in statement.names}
    blocks: dict[bool, list[str]] = {True: [], False: []}
    for (is_from, module), taken in sorted(names.items()):
        line = f"from {module} import {', '.join(sorted(taken))}" if is_from else f"import {module}"
        blocks[module.partition(".")[0] in sys.stdlib_module_names].append(line)
    return "\n\n".join(map("\n".join, blocks.values()))
