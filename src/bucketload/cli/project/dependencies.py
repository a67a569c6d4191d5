"""Finds the imports in a project's own code that `sam build` would not install."""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

# A requirement's marker is evaluated against this description of Lambda.
LAMBDA = {
    "python_version": "3.13",
    "python_full_version": "3.13.0",
    "sys_platform": "linux",
    "platform_system": "Linux",
}
CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}


def missing_dependencies(feeds: Path) -> list[str]:
    """Returns a message for each import that would fail. Without a requirements.txt beside the feeds, it has none."""
    requirements = feeds.with_name("requirements.txt")
    if not requirements.is_file():
        return []
    lines, imports = list(_lines(requirements)), _outside_imports(feeds)
    named = [found for line in lines if (found := _requirement(line))]
    # This quick test is nearly always enough, and it saves reading the file list of every package that is installed.
    if all(any(_holds(requirement, module) for requirement in named) for module in imports):
        return []
    required = _with_their_dependencies(named)
    # Only an installed package says which modules it holds, and a bare URL or path does not even say its name.
    has_unnamed = any(_requirement(line) is None for line in lines)
    has_unknown = has_unnamed or not all(map(_installed, required))
    providers = metadata.packages_distributions()

    def may_be_built(module: str) -> bool:
        if module not in providers:
            return has_unknown
        return any(
            canonicalize_name(name) in required
            or (has_unnamed and metadata.distribution(name).read_text("direct_url.json"))
            for name in providers[module]
        )

    return [
        f"{place}: {module} is imported, but {requirements} does not install it, so the import would fail in Lambda. "
        f"Add {providers.get(module, ['its package'])[0]} at the end of that file"
        for module, place in imports.items()
        if not may_be_built(module)
    ]


def _holds(requirement: Requirement, module: str) -> bool:
    """Whether a requirement installs a package that is named after the module, and has it."""
    if canonicalize_name(requirement.name) != canonicalize_name(module) or not _applies(requirement, set()):
        return False
    package = _installed(requirement.name)
    return package is not None and f"\n{module}/__init__.py," in f"\n{package.read_text('RECORD')}"


def _outside_imports(feeds: Path) -> dict[str, str]:
    """Returns the packages that the feeds file or its own modules import, each with the import's file and line."""
    root, files, found = feeds.parent, [feeds], dict[str, str]()
    for file in files:
        for statement in _needed_imports(ast.parse(file.read_bytes(), file)):
            for parts in _module_names(statement, file.parent.relative_to(root).parts):
                top = parts[0]
                if top == "bucketload" or top in sys.stdlib_module_names:
                    continue
                if not ((root / top).is_dir() or (root / f"{top}.py").is_file()):
                    found.setdefault(top, f"{file}, line {statement.lineno}")
                for length in range(1, len(parts) + 1):
                    path = root.joinpath(*parts[:length])
                    own = (path.with_suffix(".py"), path / "__init__.py")
                    files += [module for module in own if module.is_file() and module not in files]
    return found


def _needed_imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Yields the imports, also in functions, except those that are optional, for a type checker or for a script."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Import() | ast.ImportFrom():
            yield node
        case ast.If() if ast.unparse(node.test).endswith(("TYPE_CHECKING", "__name__ == '__main__'")):
            children = [*node.orelse]
        case ast.Try() if any(map(_catches_import_errors, node.handlers)):
            children = [*node.finalbody]
    for child in children:
        yield from _needed_imports(child)


def _catches_import_errors(handler: ast.ExceptHandler) -> bool:
    caught = ast.walk(handler.type) if handler.type else ()
    return any(isinstance(name, ast.Name) and name.id in CATCH_IMPORT_ERRORS for name in caught)


def _module_names(statement: ast.Import | ast.ImportFrom, package: tuple[str, ...]) -> list[list[str]]:
    """Returns the full names that a statement within `package` may import, split at their dots."""
    if isinstance(statement, ast.Import):
        return [alias.name.split(".") for alias in statement.names]
    parent = package[: len(package) + 1 - statement.level] if statement.level else ()
    module = statement.module.split(".") if statement.module else []
    return [[*parent, *module, alias.name] for alias in statement.names]


def _lines(requirements: Path) -> Iterator[str]:
    """Yields the lines that name something to install, also from included files, without comments and options."""
    for line in requirements.read_text(encoding="utf-8-sig").replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash.*", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
            yield from _lines(requirements.parent / included[1])
        elif line and not line.startswith("-"):
            yield line


def _requirement(line: str) -> Requirement | None:
    with suppress(InvalidRequirement):
        return Requirement(line)
    return None


def _with_their_dependencies(requirements: list[Requirement]) -> set[str]:
    """Returns the names of all that pip would install, as far as the packages that are installed here tell."""
    wanted = [requirement for requirement in requirements if _applies(requirement, set())]
    for requirement in wanted:
        if package := _installed(requirement.name):
            needed = (Requirement(line) for line in package.requires or ())
            wanted += [other for other in needed if _applies(other, requirement.extras) and other not in wanted]
    return {canonicalize_name(requirement.name) for requirement in wanted}


def _applies(requirement: Requirement, extras: set[str]) -> bool:
    marker = requirement.marker
    return marker is None or any(marker.evaluate(LAMBDA | {"extra": extra}) for extra in {"", *extras})


def _installed(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name)), None)
