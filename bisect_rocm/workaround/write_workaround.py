"""Choose the mixes that may give a program back, and keep the first one that passes as it was written."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from bisect_rocm.errors import BisectError
from bisect_rocm.journal.finding import Finding
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Widened
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.setup_pins import pins_in
from bisect_rocm.net.retry import retrying
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_count, show_size
from bisect_rocm.report.redact import Redactor
from bisect_rocm.report.rows import finding_of
from bisect_rocm.report.text import listing, one_line
from bisect_rocm.sources.source import Delivery
from bisect_rocm.stacks.stack_tree import Tree
from bisect_rocm.stacks.wheel_tree import has_wheels
from bisect_rocm.stages.whole_cure import all_culprits, bad_end_with, new_failures, passes, passing_cure
from bisect_rocm.store.elf import needed_libraries, stem
from bisect_rocm.verdicts.failures import shown_by
from bisect_rocm.verdicts.judge import Judge
from bisect_rocm.verdicts.output_change import DIFFERS
from bisect_rocm.workaround.activated_tree import ActivatedTree
from bisect_rocm.workaround.checking_lab import CheckingLab, checking_lab
from bisect_rocm.workaround.out_folder import checked_destination, staged
from bisect_rocm.workaround.patched_image import PatchedImage


class NoWorkaround(BisectError):
    """The hunt names nothing to swap, or no such mix passes."""

    exit_code = 1


@dataclass(frozen=True)
class Workaround:
    """A workaround that has passed, with what its user should know and type."""

    stack: Stack
    notes: list[str]
    commands: dict[str, str]  # by label


def write_workaround(hunt: Journal, out: Path, progress: Progress) -> Workaround:
    """Write the workaround of a hunt into a new folder. The hunt's own folder is only read."""
    destination, finding, hide = checked_destination(out), finding_of(hunt), Redactor(hunt).secrets
    if not finding.culprit_names:
        raise NoWorkaround(hide(f"The hunt names no component to swap. {_why_no_culprit(finding)}"))
    with staged(destination) as folder, checking_lab(hunt, folder, progress) as lab:
        judge, end = lab.judge.for_finding(lab, finding), lab.stack_of(hunt.began.bad)
        on_images = lab.packages.source(end.base or end.release).delivery is Delivery.OWN_IMAGE
        form = PatchedImage if on_images and lab.resources.runner.name == "docker" else ActivatedTree
        _want_every_package(lab, end.release)
        refusals = []
        with closing(form(lab, folder)) as written:
            for stack in _candidates(lab, finding):
                if not (refusal := _seen_to_fail(lab, judge, finding, stack)):
                    progress.say(f"Writing {stack}, and running the reproducer through it")
                    tree = lab.write(stack, written)
                    if not (refusal := _refusal(lab, judge, finding, stack)):
                        notes = [_evidence(lab, judge, stack), written.caveat()]
                        notes += _cautions(lab, finding, stack, tree)
                        return Workaround(stack, [hide(n) for n in notes if n], written.finish(destination))
                refusals.append(f"\n  {stack}: {one_line(hide(refusal))}")
        raise NoWorkaround(
            f"No workaround passes, so nothing was written.{''.join(refusals)}\n"
            f"Use the whole of {hunt.began.good} for now."
        )


def _why_no_culprit(finding: Finding) -> str:
    if not finding.has_boundary:
        return finding.reason
    if finding.budget_spent or not finding.blame:
        return "It stopped before it had found one. `bisect-rocm resume` on its folder goes on with it."
    return f"{finding.blame.reason} Use the whole of {finding.sides[0].release} for now."


def _want_every_package(lab: CheckingLab, release: str) -> None:
    """Want the whole release, since the user's real program may need more than the reproducer did."""
    if lab.packages.is_partial(release):
        lab.packages.widen(Widened(full=(release,)))
        if size := lab.costs.missing(release).download:
            lab.say(f"Fetching the rest of {release}, {show_size(size)}, which your program may need")


def _candidates(lab: CheckingLab, finding: Finding) -> Iterator[Stack]:
    """List the mixes to try: the one that the hunt saw pass, and then others from few swaps to many."""
    proven, cure = passing_cure(lab.journal, finding), finding.cure
    swaps = [(proven.donor, proven.swapped)] if proven else []
    swaps.append((cure.donor, cure.components) if cure else (finding.sides[0].release, finding.culprit_names))
    swaps.append(all_culprits(lab.journal, finding))
    needs = finding.blame.needs if finding.blame else ()
    swaps += [(donor, (*components, *needs)) for donor, components in swaps]
    tried = set()
    for donor, components in swaps:
        if (set(components) - lab.packages.wanted(donor)) & lab.packages.contents(donor).components.keys():
            lab.packages.widen(Widened(full=(donor,)))
        stack = retrying()(bad_end_with, lab, donor, components)
        if stack not in tried:
            tried.add(stack)
            # The user has the release's own framework, and should keep it if the cure allows.
            if lab.journal.planned(stack.release).own_framework and not stack.base:
                yield replace(stack, release=lab.with_own_framework(stack.release).release)
            yield stack


def _seen_to_fail(lab: CheckingLab, judge: Judge, finding: Finding, stack: Stack) -> str:
    """Say how the stack failed in the hunt, if beyond doubt. A few lucky runs must not overrule that."""
    cure, runs = finding.cure, lab.runs(stack)
    failed = [run for run in runs if new_failures(lab.journal, [run])]
    if len(failed) > 1 or (runs and failed == runs):
        return f"in the hunt {_what_it_gave(lab, judge, stack)}"
    is_cure = cure and (cure.donor, {*cure.components}) == (stack.donor, {*stack.swapped})
    return "in the hunt it still failed" if is_cure and cure and cure.result == "still_fails" else ""


def _refusal(lab: CheckingLab, judge: Judge, finding: Finding, stack: Stack) -> str:
    """Run the stack, and say why it is no workaround. Nothing means that it is one."""
    try:
        passed, runs = passes(lab, judge, finding, stack, "component"), lab.runs(stack)
    finally:
        lab.close()
    if bypassed := next((run.bypassed for run in runs if run.bypassed), ""):
        return bypassed
    on_bad_end = lab.runs(lab.stack_of(stack.release))
    if passed and any(run.loaded for run in on_bad_end) and not any(run.loaded for run in runs):
        return "it passed, but without loading any of the ROCm that was written"
    return "" if passed else _what_it_gave(lab, judge, stack) if runs else "it could not be run"


def _what_it_gave(lab: CheckingLab, judge: Judge, stack: Stack) -> str:
    runs = lab.runs(stack)
    shown = [*new_failures(lab.journal, runs), *(judge.outcome(run) for run in runs if judge.verdict(run))]
    outcome = shown[0] if shown else runs[-1].outcome
    said = ": ".join(filter(None, (outcome.name, outcome.line or outcome.signature)))
    return f"it gave {said}{_level(lab, judge, stack)}"


def _evidence(lab: CheckingLab, judge: Judge, stack: Stack) -> str:
    bad = lab.journal.began.bad
    own, others = ([judge.verdict(run) for run in lab.runs(each)] for each in (stack, lab.stack_of(bad)))
    verb = "differed in" if judge.target[0].name == DIFFERS else "failed"
    left = dict.fromkeys(each.test or each.name for each in shown_by(lab.runs(stack)))
    return (
        f"The reproducer {'was rid of the failure in' if left else 'passed'} {own.count(False)} of "
        f"{show_count(len(own), 'run')} there{_level(lab, judge, stack)}. "
        f"On {bad} it had {verb} {others.count(True)} of {len(others)}."
    ) + (f" What fails on {lab.journal.began.good} still does: {listing(list(left))}." if left else "")


def _level(lab: CheckingLab, judge: Judge, stack: Stack) -> str:
    good = lab.journal.began.good
    values = [value for value in map(judge.value, lab.runs(stack)) if value is not None]
    if not values or (level := judge.level(lab, good)) is None:
        return ""
    return f", with a median of {median(values):.4g} against {level:.4g} on {good}"


def _about_wheels(lab: CheckingLab, stack: Stack) -> Iterator[str]:
    base, own = (lab.journal.planned(each) for each in (stack.base or stack.release, stack.release))
    if environment := lab.resources.catalog.of(base).environment(base):
        yield f"Activate {environment} first, which has the Python and your other packages."
    elif lab.packages.source(own.version).delivery is Delivery.COMPOSED:
        if python := lab.packages.contents(own.version).python:
            yield f"Its wheels are for Python {python}, and go before those of your own environment."
        if own.own_framework is not None:
            yield f"It has the older {own.details['framework']}, which the hunt held fixed."
        if lab.options.setup:
            yield "It does not hold what --setup installs."
        if pins_in(lab.journal.folder):
            yield "Its setup-pins.txt has the versions that the check ran with."


def _cautions(lab: CheckingLab, finding: Finding, stack: Stack, tree: Tree) -> Iterator[str]:
    """Say what the user's real program needs besides the folder."""
    override = ["HSA_OVERRIDE_GFX_VERSION"] if lab.journal.began.gfx_override else []
    if names := sorted({*lab.resources.values.env, *override}):
        yield f"Set {listing(names)} as you did for the hunt."
    if has_wheels(tree.files):
        yield from _about_wheels(lab, stack)
    if finding.blame and finding.blame.acts_at in ("build", "both"):
        yield "Build your program again there, since the fault comes in with the build."
    if finding.comparison and finding.comparison.hunted and finding.comparison.others:
        yield "Only the hunted difference was checked. The report lists others, which may remain."
    files, store = tree.files or {}, lab.resources.store
    own = (path for manifest in lab.packages.fetch(stack.release).values() for path in manifest)
    lost = set(map(posixpath.basename, own)) - set(map(posixpath.basename, files))
    libraries = {stem(path): entry for path, entry in files.items() if ".so" in path and not entry.link}
    if broken := [
        n for n, entry in libraries.items() if lost and lost & {*needed_libraries(store.path(entry))}
    ]:
        yield f"These need a library that the swap took away, and won't load: {listing(sorted(broken))}."
        yield f"If your program uses one of them, use the whole of {stack.donor}."
