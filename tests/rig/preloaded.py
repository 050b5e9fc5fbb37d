"""Imported by the process that commands are forked from: it does once what each would do as it starts."""

import gc
import pkgutil
from functools import cache
from importlib import import_module

import typer.main

import bisect_rocm
from bisect_rocm.cli import app
from bisect_rocm.demo import file_kinds
from bisect_rocm.journal import log
from bisect_rocm.journal.records import Record
from bisect_rocm.outcomes.deferred import _Deferred
from bisect_rocm.outcomes.pattern import Pattern
from bisect_rocm.outcomes.rules import load_rules
from bisect_rocm.report import html, markdown, upstream
from bisect_rocm.sources.folder import folder_source
from tests.rig import compiled_once, host_packages

for module in pkgutil.walk_packages(bisect_rocm.__path__, "bisect_rocm."):
    if not module.name.endswith("__main__"):
        import_module(module.name)

file_kinds._compile = compiled_once.stand_in
folder_source.dpkg_packages = host_packages.dpkg_packages
html._template(), markdown._template(), upstream._projects(), log._parser(Record), load_rules()
typer.main.get_command = cache(typer.main.get_command)
typer.main.get_command(app)
for pattern in gc.get_objects():
    if isinstance(pattern, Pattern):
        _ = pattern.needs, pattern.regex
    elif isinstance(pattern, _Deferred):
        _ = pattern.search, pattern.match, pattern.fullmatch, pattern.finditer, pattern.sub

# Or each command's collector would go through all this, and so copy the pages that it shares.
gc.freeze()
gc.set_threshold(20_000)
