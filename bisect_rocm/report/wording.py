"""What a hunt found, in sentences. The terminal, report.md and report.html all say the same ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from bisect_rocm.journal.finding import Change, Finding, Swap, Transition
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Discarded, Froze, Run
from bisect_rocm.journal.release_names import product_of, short_name
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import UNTESTABLE, Outcome, is_among, same_failure
from bisect_rocm.outcomes.signature import signature_of
from bisect_rocm.quantities import show_count
from bisect_rocm.report.commit_wording import commit_facts, commit_headline, guilty_commit
from bisect_rocm.report.differences import hunted_difference, other_differences, output_changes
from bisect_rocm.report.fact import Fact
from bisect_rocm.report.failure_names import failure_name, name_of, tests_of
from bisect_rocm.report.hunt_files import read_ends
from bisect_rocm.report.remedy import workaround_advice
from bisect_rocm.report.rows import finding_of, release_rows
from bisect_rocm.report.text import certainty, listing, noun, percent, span
from bisect_rocm.report.upstream import FRAMEWORK_TRACKERS, not_rocm
from bisect_rocm.stages.table import STAGES
from bisect_rocm.verdicts.failures import ASKED_FOR

_FAILURES_SHOWN = 3
# The place of a failure that follows no line of the good end's.
_NO_LANDMARK = "at the start"
_HARDWARE = re.compile(r"driver|firmware|hardware|dmesg")
_ACTS = {"build": "build time", "run": "run time", "both": "both build time and run time"}
_STEPS = {
    "prepare": "the preparation",
    "setup": "--setup",
    "probe": "the GPU probe",
    "build": "the build",
}


def is_main(transition: Transition, finding: Finding) -> bool:
    """Say whether this is the boundary that the hunt was for. Other tests may change at the same release."""
    failure = transition.before if transition.after.name == "pass" else transition.after
    if transition.breaks_bad_end is not None or (failure.test and not is_among(failure, finding.target)):
        return False
    if transition.release:
        return transition.release == (finding.first_bad or finding.first_fixed)
    return transition.suspects == finding.suspects


def culprits_of(finding: Finding, limit: int = 8) -> str:
    """Name the culprits. Of a group, any one may be at fault."""
    names = finding.culprit_names
    if finding.blame and finding.blame.group and len(names) > 1:
        return " or ".join(names if len(names) <= 3 else (*names[:2], f"{len(names) - 2} others"))
    return listing(names, limit)


def _culprits_in_words(finding: Finding) -> str:
    return culprits_of(finding) + not_rocm(finding.culprit_names)


def called(journal: Journal, *releases: str, joined: str = "") -> str:
    """Name one release or several, after what they are versions of. `joined` is a word between them."""
    names = f" {joined} ".join(releases) if joined else span(releases)
    return f"{product_of([journal.planned(each) for each in releases])} {names}".lstrip()


def _before_suspects(journal: Journal) -> str:
    """Name the release just before the suspects. It is not the last good one if two causes overlap."""
    return journal.began.order[journal.position(finding_of(journal).suspects[0]) - 1]


def _unavailable(journal: Journal) -> str:
    """Say what the answer amounts to, if releases that may hold the change were not there to be run."""
    finding = finding_of(journal)
    if not finding.unavailable or not finding.suspects:
        return ""
    older = _before_suspects(journal)
    count = len(finding.unavailable)
    verb = "was" if count == 1 else "were"
    return f"after {older}, by {finding.suspects[-1]}; {count} between {verb} not available"


def _not_the_whole_cause(journal: Journal) -> str:
    finding = finding_of(journal)
    remains = finding.cure and finding.cure.result == "still_fails"
    if _earlier_end(journal):
        return ""
    if remains or any(each.breaks_bad_end for each in finding.other_causes):
        return f"{journal.began.bad} has another cause too"
    return ""


def _earlier_end(journal: Journal) -> str:
    """Say where the bad end's own failure ends, if another one lasts from there to the fix."""
    finding, began = finding_of(journal), journal.began
    ending = (each for each in finding.transitions if is_among(each.before, finding.unexplained))
    if not began.seeks_fix or not (end := next(ending, None)):
        return ""
    by = f", by {listing(end.components)}" if end.components else ""
    where = end.release or f"one of {span(end.suspects)}"
    return f"the {name_of(finding.unexplained)} of {began.bad} ends in {where}{by}"


def _output_note(finding: Finding) -> str:
    """Say that the output changes, and where else it does, since the user's symptom may be there."""
    others = (each for each in finding.transitions if each.before.name == each.after.name == "differs")
    also = listing([each.release or span(each.suspects) for each in others])
    return ("the output changes" + (also and f", and also in {also}")) * output_changes(finding)


def stopped_early(run: Run) -> str:
    """Say so if the run ended before the reproducer started."""
    return "" if run.step == "run" else f"the reproducer never ran, since {_STEPS[run.step]} failed"


def swap_result(swap: Swap, finding: Finding) -> str:
    """Say what the runs of one confirmation showed."""
    tested, others = swap.failures + swap.passes, _other_endings(swap)
    if not tested:
        return f"confirms nothing: {'; '.join(others)}" if others else "could not be tested"
    hunted = "difference" if output_changes(finding) else "failure"
    return "; another ".join(
        (f"the {hunted} showed in {swap.failures} of {show_count(tested, 'run')}", *others)
    )


def unconfirmed(finding: Finding) -> str:
    """Say so if taking the culprits out of the bad side led to another failure, and never to a cure."""
    swap = finding.blame.reverse if finding.blame else None
    if not swap or swap.passes or all(each.name in UNTESTABLE for each in swap.others):
        return ""
    endings = "; ".join(_other_endings(swap))
    return f"{swapped_stack(swap, finding)} fails in another way, so more may have to change: {endings}"


def swapped_stack(swap: Swap, finding: Finding) -> Stack:
    """Give a confirmation's stack under its shortest name, which older journals do not hold."""
    if swap.stack.same_as or not finding.blame or not finding.blame.changed:
        return swap.stack
    differing = [change.name for change in finding.blame.changed]
    return swap.stack.named_among(differing, same_base=not finding.also_changed)


def _other_endings(swap: Swap) -> list[str]:
    counts = Counter((each.name, each.signature) for each in swap.others)
    return [
        f"{show_count(count, 'run')} ended in {noun(name)}" + (signature and f" ({signature})")
        for (name, signature), count in counts.most_common(3)
    ]


def headline(journal: Journal) -> str:
    release = _release_headline(journal)
    if not (commit := commit_headline(journal)):
        return release
    return f"{commit}; " + re.sub(
        r"first (bad|fixed) (?!release)", r"\g<0>release ", release.partition(": ")[2]
    )


def _release_headline(journal: Journal) -> str:
    finding, began = finding_of(journal), journal.began
    side = "first fixed" if began.seeks_fix else "first bad"
    culprits = _culprits_in_words(finding)
    suspects = called(journal, *finding.suspects).removeprefix("ROCm ")
    gradual = "the change is gradual" if finding.levels else _output_note(finding)
    notes = "; ".join(filter(None, (gradual, _unavailable(journal), _not_the_whole_cause(journal))))
    notes = notes and f" ({notes})"
    earlier = (earlier := _earlier_end(journal)) and f"{earlier}, but another failure follows; "
    if finding.status == "found":
        first = short_name(journal.planned(finding.first_fixed or finding.first_bad or ""))
        answer = f"Found: {earlier}{side} {first}"
        return answer + (culprits and f", {culprits}") + notes
    if finding.status == "range":
        answer = f"Range: {earlier}the {side} release is one of {suspects}"
        if finding.levels:
            answer = f"Range: the {failure_name(finding)} is spread over {suspects}"
        return answer + (culprits and f"; the change is in {culprits}") + notes
    if finding.status == "not_reproduced":
        return f"Not reproduced: {began.bad} did no worse than {began.good}"
    if finding.status == "fails_on_good":
        answer = "No good release found" if began.steps_back else "Fails on good"
        return f"{answer}: {began.good} shows the {failure_name(finding)} too"
    return "Inconclusive: " + ("no boundary was found" if journal.concluded else "the hunt is unfinished")


def sentence(journal: Journal) -> str:
    """Return the finding, for someone who has not seen the command."""
    said = _sentence(journal) + (" The releases are stand-ins, not AMD's." if journal.began.stand_ins else "")
    if commit := guilty_commit(journal):
        return f"Commit {commit.hash} {_does(journal)} the {failure_name(finding_of(journal))}. {said}"
    return said


def _does(journal: Journal) -> str:
    return "fixes" if journal.descent and journal.descent.seeks_fix else "brings"


def _sentence(journal: Journal) -> str:
    finding, began = finding_of(journal), journal.began
    failure, culprits = failure_name(finding), _culprits_in_words(finding)
    suspects, ends = called(journal, *finding.suspects), called(journal, began.good, began.bad, joined="and")
    gpu = f" on {listing(list(dict.fromkeys(began.gfx)))}" if any(began.gfx) else ""
    subject = f"The {failure} in {began.reproducer.name}{gpu}"
    verb = "is fixed" if began.seeks_fix else "starts"
    where = culprits and f", {'by' if began.seeks_fix else 'in'} {culprits}"
    since = f"; {finding.last_good} is the last release without it" if finding.last_good else ""
    if output_changes(finding) and finding.has_boundary and not finding.levels:
        subject, verb = f"With {began.reproducer.name}{gpu}, the output", "changes"
        since = since.replace("without it", "before that")
    more = (more := _not_the_whole_cause(journal)) and f", and {more}"
    since += more
    if earlier := _earlier_end(journal):
        subject = f"In {began.reproducer.name}{gpu}, {earlier}. The {failure} that follows it"
    if finding.levels:
        return f"{subject} is a gradual change over {suspects}{where}."
    if between := _unavailable(journal):
        when, _, missing = between.replace(",", " and").partition("; ")
        return f"{subject} {verb} in a ROCm release {when}{where}; {missing}{more}."
    if finding.status == "found":
        first = called(journal, finding.first_fixed or finding.first_bad or "")
        return f"{subject} {verb} in {first}{where}{since}."
    if finding.status == "range":
        return f"{subject} {verb} in one of {suspects}{where}{since}."
    if finding.status == "fails_on_good":
        return f"{subject} shows with both {ends}, so no release is blamed."
    if finding.status == "not_reproduced":
        bad = called(journal, began.bad)
        return f"{began.reproducer.name}{gpu} did no worse with {bad} than with {began.good}."
    state = "found no boundary" if journal.concluded else "is unfinished"
    return f"The hunt with {began.reproducer.name}{gpu} between {ends} {state}."


def title(journal: Journal) -> str:
    """Suggest an issue's title; empty if there is nothing to file."""
    finding, began = finding_of(journal), journal.began
    if began.stand_ins:
        return ""
    subject = failure_name(finding) + (f" on {began.gfx[0]}" if any(began.gfx) else "")
    if commit := guilty_commit(journal):
        where = (where := culprits_of(finding, 3)) and f" in {where}"
        subject = f"Commit {commit.hash}{where} {_does(journal)} {subject}"
    elif culprits := culprits_of(finding, 3):
        subject = f"{culprits}: {subject}"
    if finding.status == "fails_on_good":
        return f"[Issue]: {subject} with both {called(journal, began.good, began.bad, joined='and')}"
    if not finding.has_boundary or not finding.suspects:
        return ""
    release = finding.first_fixed or finding.first_bad or finding.suspects[-1]
    if began.seeks_fix:
        failing = finding.bad_stack.release if finding.unexplained and finding.bad_stack else began.bad
        return f"[Issue]: {subject} in {called(journal, failing)}, fixed by {release}"
    if finding.status == "range" or finding.unavailable:
        return f"[Issue]: {subject} in {called(journal, release)}" + (
            f", not in {finding.last_good}" if finding.last_good else ""
        )
    return f"[Issue]: {subject} since {called(journal, release)}"


def facts(journal: Journal, folder: str = "DIR") -> list[Fact]:
    """List everything below the headline, the most wanted first. Commands name the hunt by `folder`."""
    finding = finding_of(journal)
    found = [
        *commit_facts(journal, folder),
        *_boundary(journal, finding),
        *_blame(finding, journal.began.seeks_fix),
        _framework(journal, finding),
        *_bad_end(journal, finding),
        Fact("Workaround", workaround_advice(journal, folder)),
        *_surroundings(finding),
        *other_differences(journal, finding),
        *(_transition(journal, each) for each in finding.transitions if not is_main(each, finding)),
        *_doubts(journal, finding),
    ]
    return [fact for fact in found if fact.text or fact.quote or fact.lines]


def stages_to_come(journal: Journal) -> list[str]:
    concluded = journal.concluded
    if not concluded or concluded.stage == "hunt" or not concluded.finding.has_boundary:
        return []
    later = STAGES[[stage.name for stage in STAGES].index(concluded.stage) + 1 :]
    commits = bool(journal.descent and journal.descent.build and later) * "finding the commit"
    return list(filter(None, (*(stage.to_come(journal.began.options) for stage in later), commits)))


def _boundary(journal: Journal, finding: Finding) -> Iterator[Fact]:
    yield Fact("Why", finding.reason if journal.concluded else "")
    last_good = short_name(journal.planned(finding.last_good)) if finding.last_good else ""
    if last_good and finding.other_causes and (before := _before_suspects(journal)) != finding.last_good:
        last_good += f"; up to {before} the failure has another cause"
    yield Fact("Last good", last_good)
    if journal.began.seeks_fix and finding.suspects and finding.bad_stack:
        yield Fact("Last bad", short_name(journal.planned(finding.bad_stack.release)))
    at_boundary = journal.runs.get(finding.bad_stack, []) if finding.bad_stack else []
    yield from hunted_difference(journal, finding)
    for target in () if output_changes(finding) else finding.target[:_FAILURES_SHOWN]:
        # The target is the bad end's, whose line numbers may not be those of the release that is named.
        seen = (each for run in at_boundary for each in run.outcome.failures if same_failure(each, target))
        outcome = next((each for each in seen if each.name == target.name or target.test), target)
        name = outcome.test or name_of([outcome], finding.metric)
        yield Fact("Failure", name, outcome.line or outcome.signature)
        if target.place == _NO_LANDMARK:
            yield Fact(
                "Where", "before it prints any line that the good end prints" * _good_end_prints(journal)
            )
        else:
            yield Fact("Where", "", target.place)
        if target.rule == ASKED_FOR and (there := _matched_at_bad_end(journal, outcome)):
            said = (
                f"in {journal.began.bad} --bad-pattern matches other words; if those are your bug, narrow it"
            )
            yield Fact("Warning", said, there)
        elif target.test and signature_of(outcome.line) != signature_of(target.line):
            said = f"in {journal.began.bad} this test fails in other words"
            yield Fact("Warning", f"{said}; if that is another bug, hunt it with --bad-pattern", target.line)
        if outcome.lacking_code:
            names, gpus = listing(outcome.lacking_code), listing(list(dict.fromkeys(journal.began.gfx)))
            yield Fact("No GPU code", f"the failing run loaded {names}, with no code for {gpus}")
    yield Fact("And", listing([each.test or noun(each.name) for each in finding.target[_FAILURES_SHOWN:]]))
    if at_boundary and all(map(stopped_early, at_boundary)):
        yield Fact("Not run", f"on {at_boundary[-1].stack} {stopped_early(at_boundary[-1])}")
    for advice in dict.fromkeys(_advice(journal, each, at_boundary) for each in finding.target):
        if journal.began.options.gpu != "none" or not _HARDWARE.search(advice):
            yield Fact("Hint", advice)
    if metric := finding.metric:
        change = f" ({metric.bad / metric.good - 1:+.1%})" if metric.good else ""
        levels = f"{metric.good:.6g} on the good side, {metric.bad:.6g} on the bad side{change}"
        yield Fact("Metric", f"{levels}; noise {metric.noise:.2g}")
        yield Fact(
            "Row", "the pattern matches several, and this one was followed" * bool(metric.row), metric.row
        )
        yield Fact("Other rows", "", "; ".join(metric.other_rows))
    yield Fact(
        "By release",
        ", ".join(
            f"{each}: {level:.{6 if finding.metric else 10}g}" for each, level in finding.levels.items()
        ),
    )
    verb = "differed" if output_changes(finding) else "failed"
    if finding.confidence is not None:
        runs = show_count(sum(map(len, journal.runs.values())), "run")
        rate = "" if finding.rate is None else f"; the bad side {verb} in {finding.rate:.0%} of its runs"
        among = ", counting only the releases that were available" * bool(finding.unavailable)
        yield Fact("Confidence", f"{certainty(finding.confidence)}{among}{rate} ({runs} in all)")
    elif finding.rate:
        yield Fact("Rate", f"the bad side {verb} in {finding.rate:.0%} of its runs")
    if finding.ruled_out is not None:
        # Rounded up, since a lower rate is the stronger claim.
        rate = percent(min(1.0, finding.ruled_out + 0.000999))
        yield Fact("Ruled out", f"a failure in {rate} of runs or more; a rarer one could have been missed")
    if finding.status == "fails_on_good":
        other = "" if journal.began.steps_back else "; or try another --good"
        yield Fact("Look at", _shared_by_every_run(journal) + other)


def _matched_at_bad_end(journal: Journal, at_boundary: Outcome) -> str:
    """Give a line that --bad-pattern matches at the bad end, if none there is like the boundary's."""
    runs = (run for run in journal.in_order() if run.stack.whole and run.stack.release == journal.began.bad)
    lines = [each.line for run in runs for each in run.outcome.failures if each.rule == ASKED_FOR]
    return "" if not lines or signature_of(at_boundary.line) in map(signature_of, lines) else lines[0]


def _good_end_prints(journal: Journal) -> bool:
    runs = (run for run in journal.in_order() if run.stack.release == journal.began.good)
    return any(_prints(journal, run) for run in islice(runs, 1))


def _prints(journal: Journal, run: Run) -> bool:
    return bool((read_ends(journal.folder, run.log, 4096) or "").strip())


def _advice(journal: Journal, failure: Outcome, runs: Sequence[Run]) -> str:
    """Explain a failure. A program that printed something is not told to print why it fails."""
    hint = failure.hint
    if failure.rule == "exit-status" and any(_prints(journal, run) for run in runs[-1:]):
        hint = "" if failure.line else "If its output says why, give those words to --bad-pattern."
    return f"{failure.explanation} {hint}".strip()


def _shared_by_every_run(journal: Journal) -> str:
    if not any(run.loaded for run in journal.in_order() if run.stack.release == journal.began.good):
        return "the reproducer and its inputs, since no failing run was seen to load anything of ROCm's"
    if journal.began.options.gpu == "none":
        return "the reproducer, its inputs and its environment, which every run shares"
    return "the reproducer, the kernel driver, the firmware or the hardware, which every run shares"


def _bad_end(journal: Journal, finding: Finding) -> Iterator[Fact]:
    """Say how far the answer explains what the user's own release does."""
    end, cure = journal.began.bad, finding.cure
    # At the boundary itself, the reverse swap has said so.
    if cure and not (unconfirmed(finding) and finding.sides[1].release == end):
        mix = Stack(end, donor=cure.donor, swapped=tuple(sorted(cure.components)))
        results = {
            "cured": f"{mix} no longer shows the failure, so that cures it",
            "still_fails": f"{mix} still fails, so that alone is no cure",
            "fails_otherwise": f"{mix} fails in another way, so that alone is no cure",
            "not_possible": f"the check was not possible, since {mix} could not be tested",
        }
        if output_changes(finding):
            results["cured"] = f"{mix} no longer has the difference"
            results["still_fails"] = f"{mix} still differs, so that alone is no cure"
        yield Fact("On the bad end", results[cure.result], cure.detail)
    if finding.unexplained and finding.bad_stack:
        first = finding.unexplained[0]
        said = f"the {name_of(finding.unexplained)} of {end}, which {finding.bad_stack.release} did not show"
        yield Fact("Not this boundary", said, "" if first.test else first.line or first.signature)


def _blame(finding: Finding, seeks_fix: bool) -> Iterator[Fact]:
    blame = finding.blame
    if not blame:
        return
    if not blame.culprits:
        yield Fact("No component", blame.reason)
    for culprit in blame.culprits:
        versions = _sides(Change("", culprit.good_version, culprit.bad_version))
        if culprit.good_version == culprit.bad_version:
            version = f"version {culprit.good_version}" if culprit.good_version else "no version"
            versions = f"has {version} on each side, but its content differs"
        if culprit.files:
            versions = f"differs in {listing(culprit.files)}"
        unseen = "; no run of the bad side was seen to load it" if culprit.loaded is False else ""
        yield Fact("Component", f"{culprit.name} {versions}{unseen}")
    for name in filter(FRAMEWORK_TRACKERS.__contains__, finding.culprit_names):
        is_alone = all(map(FRAMEWORK_TRACKERS.__contains__, finding.culprit_names))
        yield Fact(
            "Not ROCm" if is_alone else "Besides ROCm",
            f"{name} takes its issues at",
            f"{FRAMEWORK_TRACKERS[name]}/issues",
        )
    if blame.group:
        yield Fact("Group", "no mix could separate these components, so any of them may be at fault")
    elif seeks_fix and len(blame.sets) > 1:
        # Each set brings the failure in its older versions, so the fix must reach into all of them.
        yield Fact("Together", "the fix takes " + " and ".join(" or ".join(names) for names in blame.sets))
    elif seeks_fix and blame.sets and len(blame.sets[0]) > 1:
        yield Fact("Each suffices", f"any one of {listing(blame.sets[0])} brings the fix")
    elif len(blame.sets) > 1:
        yield Fact("Each suffices", "; ".join(" with ".join(names) for names in blame.sets))
    elif blame.sets and len(blame.sets[0]) > 1:
        yield Fact("Together", "it takes all of these components at once")
    if blame.needs:
        yield Fact("Needs", f"{listing(blame.needs)}, without which the culprit could not be tested")
    if blame.culprits:
        tested = sum(1 for swap in (blame.forward, blame.reverse) if swap and swap.failures + swap.passes)
        swaps = ("could not be confirmed", "tested in one direction only", "tested in both directions")[
            tested
        ]
        sure = "" if blame.confidence is None else f"; confidence {certainty(blame.confidence)}"
        yield Fact("Swap", swaps + sure)
        yield Fact("Not confirmed", unconfirmed(finding))
    if blame.acts_at:
        yield Fact("Acts at", _ACTS[blame.acts_at])
    if blame.base_at_fault:
        yield Fact("Base", "the failure follows the base image, whichever ROCm is on it")
    good, bad = (stack.release if stack else "" for stack in (finding.good_stack, finding.bad_stack))
    for change in blame.lost_gpu_code:
        lost = ", ".join(each for each in change.good.split(", ") if each not in change.bad.split(", "))
        rest = f", which has {change.bad}" if change.bad else ""
        yield Fact("Lost GPU code", f"{change.name} has {lost} code in {good} and none in {bad}{rest}")


def _framework(journal: Journal, finding: Finding) -> Fact:
    """Say whether the framework is the same on both sides, if both say which version they have."""
    sides = finding.sides if finding.has_boundary else ()
    found = [journal.planned(each.release).details.get("framework", "") for each in sides]
    if not found or not all(" " in each for each in found):
        return Fact("Framework", "")
    older, newer = found[:: -1 if journal.began.seeks_fix else 1]
    if older != newer:
        return Fact("Framework", f"moved too, from {older} to {newer}")
    # Two images can hold different builds under one version in their tags.
    differing = {each.name for each in finding.also_changed} | set(finding.culprit_names)
    return Fact("Framework", "" if older.split()[0] in differing else f"held at {older} on both sides")


def _surroundings(finding: Finding) -> Iterator[Fact]:
    yield Fact("Also changed", _changes(finding.also_changed))
    if finding.bundled:
        differing = listing([each.name for each in finding.bundled if each.good != each.bad])
        names = listing([each.name for each in finding.bundled])
        yield Fact(
            "Bundled ROCm",
            f"{names} ran from pip wheels or the reproducer's folder, not from the ROCm tree; "
            + (f"these differ across the boundary: {differing}" if differing else "none of them differs"),
        )
    if finding.latest:
        verdicts = {True: "still fails", False: "does not show the failure", None: "could not be tested"}
        if output_changes(finding):
            verdicts |= {True: "still differs", False: "does not have the difference"}
        yield Fact("Newest release", f"{finding.latest} {verdicts[finding.latest_fails]}")


def _transition(journal: Journal, transition: Transition) -> Fact:
    ends, metric = transition.after.name == "pass", finding_of(journal).metric
    outcome = transition.before if ends else transition.after
    name, old = name_of(outcome.failures, metric), name_of(transition.before.failures, metric)
    where = transition.release or f"one of {span(transition.suspects)}"
    if transition.components:
        where += f", in {listing(transition.components)}"
    if transition.breaks_bad_end is not None:
        text = f"another cause of the {name} starts in {where}"
        if transition.suspects == finding_of(journal).suspects:
            text = text.replace(" starts in ", " also starts in ")
        if transition.breaks_bad_end:
            return Fact("Also breaks it", f"{text}, and {journal.began.bad} has that too")
        return Fact("Also found", f"{text}, but is not what breaks {journal.began.bad}")
    text = f"{name} {'ends' if ends else 'starts'} in {where}"
    if "pass" not in (transition.before.name, transition.after.name):
        # The later failure may have been there already, hidden by the earlier one.
        text = f"{old} gives way to {'another ' * (old == name)}{name} in {where}"
        if journal.began.seeks_fix:
            text = f"{old} ends in {where}, where {'another ' * (old == name)}{name} takes its place"
    if transition.before.name == transition.after.name == "slow":
        text = f"another step comes in {where}"
    if transition.before.name == transition.after.name == "differs":
        text = f"the output also changes in {where}"
    return Fact("Also found", text, outcome.line or outcome.signature)


def _doubts(journal: Journal, finding: Finding) -> Iterator[Fact]:
    by_reason: dict[str, list[str]] = {}
    suspects = set(finding.suspects if finding.status == "range" and not finding.levels else ())
    for row in release_rows(journal):
        if row.version not in suspects:
            continue
        if row.untestable or not row.runs:
            by_reason.setdefault(row.untestable or "not run", []).append(row.version)
        elif (
            row.version != finding.suspects[-1] and tests_of(finding.target) and row.runs[-1].went_to_the_end
        ):
            by_reason.setdefault("it may have skipped the hunted tests", []).append(row.version)
        elif row.version != finding.suspects[-1] and set(row.counts) == {"pass"} and not finding.budget_spent:
            why = (
                "its output lacks the line"
                if output_changes(finding)
                else "its runs ended before the failure could strike"
            )
            by_reason.setdefault(why, []).append(row.version)
        elif row.version != finding.suspects[-1] and "pass" not in row.counts:
            outcome = row.runs[-1].outcome
            if outcome.name in UNTESTABLE or not is_among(outcome, finding.target):
                why = "the reproducer skipped its work" if outcome.name == "skip" else noun(outcome.name)
                why += "" if outcome.name in UNTESTABLE else ", which may hide the hunted failure"
                by_reason.setdefault(": ".join(filter(None, (why, outcome.signature))), []).append(
                    row.version
                )
    for reason, versions in list(by_reason.items())[:8]:
        yield Fact("Untested", listing(versions), reason)
    if finding.budget_spent:
        yield Fact("Budget", "--max-runs or --max-time ran out, so this is the best answer so far")
    for warning in finding.warnings:
        yield Fact("Warning", warning)
    if frozen := [f"run {each.number} ({each.stack})" for each in journal.all(Froze)]:
        yield Fact("Suspected freeze", f"the machine went down during {listing(frozen)}")
    for each in journal.all(Discarded):
        yield Fact("Discarded", f"runs {each.first} to {each.last}. {each.reason}")
    for how in dict.fromkeys(run.bypassed for run in journal.in_order()):
        yield Fact("Warning", "" if how in finding.reason else how)
    yield Fact("Still to come", ", ".join(stages_to_come(journal)))


def _sides(change: Change) -> str:
    return f"{change.good or 'absent'} (good) → {change.bad or 'absent'} (bad)"


def _changes(changes: Sequence[Change]) -> str:
    return listing([f"{each.name} {each.good or 'absent'} → {each.bad or 'absent'}" for each in changes])
