"""The package's source, parsed, for tests of its shape."""

import ast
import functools
from pathlib import Path

ROOT = Path(__file__).parents[2]
_ABOVE_THE_API = ("git_teleport.cli.", "git_teleport.api.")  # nothing else can call its methods


@functools.cache
def modules():
    """Each module's tree, by its dotted name."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
            path.read_text()
        )
        for path in sorted(ROOT.glob("git_teleport/**/*.py"))
    }


@functools.cache
def imported_names(module):
    """What each name that the module imports stands for, wherever the import is written."""
    names = {}
    for node in ast.walk(modules()[module]):
        if isinstance(node, ast.ImportFrom):
            names |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Import):
            names |= {each.asname or each.name: each.name for each in node.names}
    return names


@functools.cache
def definitions():
    """Every function, class, method and constant, by its dotted name, with its module."""
    found = {}
    for module, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                found[f"{module}.{node.name}"] = module, node
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                found[f"{module}.{ast.unparse(target)}"] = module, node
            for method in filter(_is_method, node.body if isinstance(node, ast.ClassDef) else ()):
                found[f"{module}.{node.name}.{method.name}"] = module, method
    return found


def resolve(module, node):
    """The definition that a name such as `disk.locked` means in `module`, if it is ours."""
    if isinstance(node, ast.Name):
        return imported_names(module).get(node.id, f"{module}.{node.id}")
    if isinstance(node, ast.Attribute) and (owner := resolve(module, node.value)):
        return f"{owner}.{node.attr}"
    return None


def reachable_from(start):
    """The definitions that may run. A method counts once its class and its name have been used."""
    reached, attributes, verbs, waiting = set(), set(), set(), {start}
    while waiting:
        reached |= waiting
        uses = [_uses(name) for name in waiting]
        verbs.update(*(_uses(name)[1] for name in waiting if name.startswith(_ABOVE_THE_API)))
        attributes = attributes.union(*(used for _, used in uses))
        waiting = set().union(*(named for named, _ in uses))
        for name in definitions():
            owner, _, method = name.rpartition(".")
            used = verbs if owner.startswith("git_teleport.api.") else attributes
            if owner in reached and (method in used or method.startswith("__")):
                waiting.add(name)
        waiting -= reached
    return reached


def own_nodes(node):
    """What runs as part of a definition: neither annotations nor a class's methods."""
    yield node
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            is_apart = isinstance(node, ast.ClassDef) and _is_method(child)
            if (
                isinstance(child, ast.AST)
                and not is_apart
                and field not in ("annotation", "returns")
            ):
                yield from own_nodes(child)


@functools.cache
def _uses(name):
    module, definition = definitions()[name]
    nodes = list(own_nodes(definition))
    named = {resolve(module, node) for node in nodes} & definitions().keys()
    return named, {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _is_method(node):
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
