"""Sort the many flags of `run --help` into groups."""

from __future__ import annotations

from typing import Any

from typer.core import TyperCommand

_GROUPS = {
    "Most hunts need only these": "reproducer args good bad cmd out dry_run",
    "What counts as bad": "until ask bad_pattern good_pattern metric compare tolerance timeout match",
    "Preparing a run": "setup requirements build env mount network gpu gfx runner docker_flags",
    "How far to search": "deterministic confidence max_runs max_time skip no_components only_target trace "
    "check_latest",
    "Where releases come from": "source release image registry base_image apt_url apt_key allow_unsigned "
    "ubuntu_mirror package tarball_index wheel_index disk_limit",
    "On a Slurm cluster": "slurm slurm_partition slurm_account slurm_gpus slurm_time",
}
_WIDEST_FLAG = 24


class GroupedHelp(TyperCommand):
    """A command whose help has a section for each group, and a last one for the flags in none."""

    # Typer has its own copy of Click's classes in some versions and not in others, hence Any.
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {param.name: row for param in self.get_params(ctx) if (row := param.get_help_record(ctx))}
        groups = {title: [rows.pop(name) for name in names.split()] for title, names in _GROUPS.items()}
        for title, group in (*groups.items(), ("Other", list(rows.values()))):
            with formatter.section(title):
                # Typer adds an argument's Python type to its name.
                formatter.write_dl(
                    [(name.partition(" <")[0], text) for name, text in group], col_max=_WIDEST_FLAG
                )
