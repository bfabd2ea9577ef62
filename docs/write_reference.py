"""Write `api.md` from the docstrings of every name in an `__all__`. `make docs` runs this.

The source is read, not imported, so none of the adapters' libraries is needed.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"
FOLDERS = {"fantan_env": "fantan_env", "fantan_agents": "agents"}
INTRODUCTION = """\
# API reference

Every public name, with its docstring. `make docs` writes this page. `rule_keywords` are the
[rule settings](rules.md#settings), and an `Array` is a NumPy array. What an adapter inherits from
its library is in that library's own reference."""
PLAYER = "fantan_agents.agent.Player"


def public_modules() -> Iterator[Any]:
    collection = griffe.ModulesCollection()
    modules = []
    for package, folder in FOLDERS.items():
        paths = (ROOT / folder).rglob("*.py")
        for path in sorted(paths, key=lambda one: _name(package, ROOT / folder, one)):
            *above, name = _name(package, ROOT / folder, path)
            parent = collection[".".join(above)] if above else None
            source = path.read_text(encoding="utf-8")
            module = griffe.visit(name, path, source, parent=parent, modules_collection=collection)
            (collection if parent is None else parent).set_member(name, module)
            modules.append(module)
    return (module for module in modules if module.exports)


def _name(package: str, folder: Path, path: Path) -> list[str]:
    parts = path.relative_to(folder).with_suffix("").parts
    return [package, *(part for part in parts if part != "__init__")]


def signature(name: str, function: Any) -> str:
    parts, starred = [], False
    for one in function.parameters:
        prefix = {"var_positional": "*", "var_keyword": "**"}.get(one.kind.name, "")
        if one.kind.name == "keyword_only" and not starred:
            parts.append("*")
        starred |= one.kind.name in ("var_positional", "keyword_only")
        if one.name not in ("self", "cls") and not one.name.startswith("_"):
            default = "" if one.default is None or prefix else f"={one.default}"
            parts.append(f"{prefix}{one.name}{default}")
    returned = "" if function.returns in (None, "None") else f" -> {function.returns}"
    return f"{name}({', '.join(parts)}){returned}"


def about(thing: Any) -> str:
    return thing.docstring.value if thing.docstring else ""


def listed(owner: Any, bases: list[Any]) -> dict[str, Any]:
    """A class's members, less those that its public `bases` list, and how a table asks a player."""
    player = next((base for base in owner.mro() if base.path == PLAYER), None)
    return {
        name: _target(member)
        for name, member in owner.all_members.items()
        if name in owner.members or not any(name in base.all_members for base in bases)
        if not player or name not in player.all_members
    }


def members(owner: Any, bases: list[Any]) -> Iterator[str]:
    """Methods and properties that have a docstring, and fields."""
    for name, member in listed(owner, bases).items():
        is_field = member.is_attribute and member.annotation and "property" not in member.labels
        if name.startswith("_") or not (member.docstring or is_field):
            continue
        shown = signature(name, member) if member.is_function else f"{name}: {member.annotation}"
        words = about(member) or _remark(member)
        yield f"- `{shown}`" + (f"  \n  {' '.join(words.split())}" if words else "")


def _remark(field: Any) -> str:
    """A field's help, or the comment at the end of its line."""
    if getattr(field.value, "canonical_path", "").endswith(".setting"):
        return str(field.value.arguments[1]).strip("'\"")
    lines = Path(field.filepath).read_text(encoding="utf-8").splitlines()
    return lines[field.lineno - 1].partition("  # ")[2]


def _target(thing: Any) -> Any:
    return thing.final_target if thing.is_alias else thing


def entry(name: str, thing: Any, public: set[str]) -> Iterator[str]:
    yield f"### {name}"
    if thing.is_function:
        yield f"`{signature(name, thing)}`"
    elif thing.is_class and "__init__" in thing.members:
        yield f"`{signature(name, thing['__init__'])}`"
    yield about(thing) or (_remark(thing) if thing.is_attribute else "")
    if thing.is_class:
        bases = [base for base in thing.mro() if base.path in public]
        if bases and any(members(bases[-1], [])):
            yield f"It also has the members of `{bases[0].name}`."
        yield "\n".join(members(thing, bases))


def reference() -> str:
    parts, homes, modules = [INTRODUCTION], {}, list(public_modules())
    public = {_target(module[str(name)]).path for module in modules for name in module.exports}
    for module in modules:
        parts += [f"## {module.path}", about(module)]
        for name in sorted(map(str, module.exports), key=str.lower):
            thing = _target(module[name])
            if homes.setdefault(thing.path, module.path) == module.path:
                parts += entry(name, thing, public)
            else:
                parts += [f"### {name}", f"The same as `{homes[thing.path]}.{name}`."]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
