"""Tell a file of tests from a script, and find the files that pytest reads along with it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from bisect_rocm.reproducer.imports import without_strings

# In pytest's own order, each with the start of the section that makes it pytest's. The first four need none.
_CONFIGS = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), r"\A"),
    "pyproject.toml": r"^\[tool\.pytest",
    "tox.ini": r"^\[pytest\]",
    "setup.cfg": r"^\[tool:pytest\]",
}
_TEST = re.compile(r"^(?:async +)?def +(test\w*)|^class +(Test\w*|\w+(?= *\([^)]*Test))", re.M)
_RUNNER = re.compile(r"\b__name__\b[ \t]*(?:==|in\b)|== *__name__|\b(?:pytest|unittest)\.main\(|TestRunner\(")
_TEST_LIBRARY = re.compile(r"^(?:import|from) .*\b(?:pytest|unittest)\b", re.M)
_WORK = re.compile(r"^(?:for|while|with|assert|print)\b|^(?:[\w, ]+= *|sys\.exit\()?(\w+)\(", re.M)


def holds_idle_tests(name: str, text: str) -> bool:
    """Say whether a Python file defines tests that nothing in it starts."""
    code = without_strings(text)
    tests = [function or group for function, group in _TEST.findall(code)]
    is_called = (re.search(rf"(?<!def )(?<!class )(?<![\w.]){test} *\(", code) for test in tests)
    if _RUNNER.search(code) or any(is_called):
        return False
    marks = [bool(re.fullmatch(r"test_.*\.py|.*_test\.py", name)), bool(_TEST_LIBRARY.search(code))]
    if tests and any(marks):
        return True
    own = re.findall(r"^def +(\w+)", code, re.M)
    works = any(not called or called in own for called in _WORK.findall(code))
    return (bool(tests) or all(marks)) and not works


def root_of(file: Path) -> Path:
    """Find the folder to start pytest in: that of the config, the checkout or the topmost conftest.py."""
    root = file.parent
    for folder in file.parents:
        if config_in(folder):
            return folder
        if os.path.isfile(folder / "conftest.py"):
            root = folder
        elif os.path.isfile(root / "__init__.py") and folder == root.parent:
            root = folder  # a package is imported from the folder above it
        if os.path.exists(folder / ".git"):
            return folder
    return root


def config_in(folder: Path) -> tuple[str, str] | None:
    """Give the name of pytest's config in a folder, and the section of it that is pytest's."""
    for name, start in _CONFIGS.items():
        if os.path.isfile(folder / name) and os.access(folder / name, os.R_OK):
            text = (folder / name).read_text("utf-8", "replace")
            if section := re.search(rf"{start}(?s:.*?)(?=\n\[(?!tool\.pytest|pytest)|\Z)", text, re.M):
                return name, section[0]
    return None


def read_along(file: Path, root: Path) -> Iterator[Path]:
    """List the conftest.py and __init__.py files from the root down to a file of tests."""
    for folder in folders_down_to(file, root):
        yield from filter(os.path.isfile, (folder / "conftest.py", folder / "__init__.py"))


def folders_down_to(file: Path, root: Path) -> list[Path]:
    return [folder for folder in reversed(file.parents) if folder.is_relative_to(root)]
