"""bisect-rocm commits"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from bisect_rocm.cli.flags import flag
from bisect_rocm.cli.report import where_reports_are


def commits(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The hunt's folder.", show_default=False)],
    repo: Annotated[
        str | None, flag("URL-OR-PATH", "The component's repository. Default: the hunt's.")
    ] = None,
    good: Annotated[str | None, flag("COMMIT", "A commit that works. Default: the good side's.")] = None,
    bad: Annotated[str | None, flag("COMMIT", "A commit that fails. Default: the bad side's.")] = None,
    build: Annotated[
        str | None, flag("COMMAND", "Build the checkout, and install it into $BISECT_ROCM_PREFIX.")
    ] = None,
) -> None:
    """List the commits that may be at fault, or build them and find the guilty one.

    --build runs in each commit's checkout, inside the hunt's stack. $BISECT_ROCM_COMMIT names the commit,
    and the folder $BISECT_ROCM_BUILD lasts from one to the next. Your own clone is never changed.

    \b
    Examples:
      bisect-rocm commits results/my-hunt
      bisect-rocm commits results/my-hunt --repo ~/rocm-systems --build "$(cat build-clr.sh)"
    """
    from bisect_rocm.cli.display import display
    from bisect_rocm.commits.choose_range import CommitsRequest
    from bisect_rocm.hunt.descend import descend
    from bisect_rocm.report.rows import finding_of
    from bisect_rocm.report.terminal import summary, suspect_list

    request = CommitsRequest(repo=repo, good=good, bad=bad, build=build)
    with display() as progress:
        journal = descend(folder, request, progress)
    print(f"\n{summary(journal)}" if build else suspect_list(journal))
    print(where_reports_are(folder))
    found = finding_of(journal).commits
    raise typer.Exit(1 if build and not (found and found.suspects) else 0)
