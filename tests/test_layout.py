"""The shape of the package. `lint-imports` checks its layers."""

import ast
import graphlib
import importlib
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support import source


def imports_of(module):
    """Those in functions and under TYPE_CHECKING count too: they only hide a cycle."""
    for name in source.imported_names(module).values():
        while name and name not in source.modules():
            name = name.rpartition(".")[0]
        if name not in ("", module, "git_teleport"):  # every import starts with that
            yield name


def test_no_modules_import_each_other():
    graph = {module: set(imports_of(module)) for module in source.modules()}
    assert "git_teleport.errors" in graph["git_teleport.repo.git"]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_two_modules_classes_share_a_name():
    homes = defaultdict(list)
    for module, node in source.definitions().values():
        if isinstance(node, ast.ClassDef):
            homes[node.name].append(module)
    assert homes["Failure"] == ["git_teleport.errors"]
    shared = [f"{name}: {', '.join(found)}" for name, found in homes.items() if len(found) > 1]
    assert not shared, "\n".join(shared)


def test_the_proofs_and_benchmarks_still_import():
    """No test runs them, so a rename would break them unseen."""
    tests = Path(__file__).parent
    for path in (*tests.glob("proofs/*.py"), *tests.glob("benchmarks/[!_]*.py")):
        assert importlib.import_module(f"tests.{path.parent.name}.{path.stem}").__file__
