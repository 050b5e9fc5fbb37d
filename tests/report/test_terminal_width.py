"""The final answer fits a terminal, and stays whole in a pipe."""

import sys
from pathlib import Path

import pytest

from bisect_rocm.report import summary
from tests.report import hunts


@pytest.mark.parametrize("hunt", [hunts.found, hunts.a_range, hunts.fix], ids=lambda hunt: hunt.__name__)
def test_a_terminal_gets_the_same_words_in_lines_that_fit(tmp_path, monkeypatch, hunt):
    journal = hunt(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: False)
    piped = summary(journal)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    wrapped = summary(journal)
    assert max(map(len, piped.splitlines())) > 80
    assert [line for line in wrapped.splitlines() if len(line) > 80] == []
    assert wrapped.split() == piped.split()


def test_a_command_too_long_for_its_column_gets_a_line_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    journal = hunts.unfinished(folder := Path("results/2026-01-05-093000-a-reproducer-with-long-name"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert summary(journal).splitlines()[-2:] == ["  Go on with:", f"    bisect-rocm resume {folder}"]
