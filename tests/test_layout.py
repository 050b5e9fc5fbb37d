"""Rules of the layout that import-linter can't hold. docs/architecture.md explains them."""

import ast
from collections import defaultdict

import pytest

from bisect_rocm.sources import SOURCES, source_class
from tests.rig.cli import PROJECT

ROOT = PROJECT / "bisect_rocm"
MODULES = {path.relative_to(ROOT): ast.parse(path.read_text()) for path in sorted(ROOT.rglob("*.py"))}


def repeated(pairs):
    places = defaultdict(list)
    for name, path in pairs:
        places[name].append(str(path))
    return {name: paths for name, paths in places.items() if len(paths) > 1}


def test_no_two_modules_share_a_name():
    assert repeated((path.stem, path) for path in MODULES if path.stem != "__init__") == {}


def test_no_two_classes_share_a_name():
    classes = ((node, path) for path, tree in MODULES.items() for node in tree.body)
    assert repeated((node.name, path) for node, path in classes if isinstance(node, ast.ClassDef)) == {}


def test_every_module_and_public_class_says_what_it_is_for():
    silent = [str(path) for path, tree in MODULES.items() if not ast.get_docstring(tree)]
    for path, tree in MODULES.items():
        classes = (node for node in tree.body if isinstance(node, ast.ClassDef) and node.name[0] != "_")
        silent += [f"{path}: {node.name}" for node in classes if not ast.get_docstring(node)]
    assert silent == []


def test_no_code_outside_sources_asks_which_source_it_has():
    asking = [
        f"{path}:{comparison.lineno}"
        for path, tree in MODULES.items()
        if path.parts[0] != "sources"
        for comparison in ast.walk(tree)
        if isinstance(comparison, ast.Compare | ast.Match)
        and any(isinstance(node, ast.Constant) and node.value in SOURCES for node in ast.walk(comparison))
    ]
    assert asking == []


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_is_registered_under_its_own_name(name):
    assert source_class(name).name == name
