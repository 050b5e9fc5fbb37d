"""Check an answer on the user's own bad release, and hunt on if that has another cause.

The culprit brings the failure at the boundary, but the user asked about the bad end. It may have been mended
since, while another component has come to fail in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from bisect_rocm.components.swap_groups import swap_groups
from bisect_rocm.errors import ReleaseGone
from bisect_rocm.journal.finding import Cure, Finding, Transition
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import UNTESTABLE, Outcome, is_among
from bisect_rocm.search import conclude
from bisect_rocm.stages.bisect import bisect, shows, tally
from bisect_rocm.stages.other_changes import as_other_cause
from bisect_rocm.stages.outages import is_lasting, require_steady, retry_hidden
from bisect_rocm.stages.recheck_boundary import seeks_the_bad_ends_cause
from bisect_rocm.stages.release import search_releases, unlisted_between
from bisect_rocm.stages.stage import Lab
from bisect_rocm.stages.swap_search import find_culprits, with_culprits
from bisect_rocm.verdicts.failures import shown_by, without
from bisect_rocm.verdicts.judge import STEP_SHARE, Judge

# Beside one failure of the bad end it takes 13 passes to show a cure, and beside three it takes 5.
FAILURES_AT_THE_END = 3
# A boundary that fails less than this share as often as the bad end may have a rarer bug.
_RARER = 0.6


def explain_bad_end(lab: Lab, finding: Finding) -> Finding:
    """Give the finding that leads with the earliest cause that the bad end has, and lists the others."""
    hunts_on = seeks_the_bad_ends_cause(lab) and not lab.journal.began.seeks_fix and not finding.levels
    finding = _Check(lab, finding, hunts_on).without_mended_sets() if hunts_on else finding
    # The components that are known to break the bad end, and those that have brought the failure anywhere.
    guilty = held = finding.culprit_names
    if hunts_on and (rest := _Check(lab, finding, hunts_on).rest_of_the_step()):
        finding = replace(finding, transitions=(*finding.transitions, rest))
        guilty = held = (*guilty, *rest.components)
    while guilty:
        check = _Check(lab, finding, hunts_on)
        finding = replace(finding, cure=(cure := check.cure(guilty)))
        if cure.result != "still_fails" or not hunts_on or not (later := check.next_boundary(held)):
            break
        if fresh := check.search_afresh(later):
            causes = (
                *finding.other_causes,
                as_other_cause(finding, breaks_bad_end=False),
                *fresh.other_causes,
            )
            finding = with_culprits(lab, replace(fresh, transitions=causes))
            finding = _Check(lab, finding, hunts_on).without_mended_sets()
            guilty = held = finding.culprit_names
            continue
        later = check.with_culprits(later)
        held = (*held, *later.culprit_names)
        mended = check.is_mended(guilty, later)
        lead, other = (later, finding) if mended or check.strikes_as_at_the_end(later) else (finding, later)
        causes = (*finding.other_causes, as_other_cause(other, breaks_bad_end=not mended))
        finding = replace(lead, transitions=causes)
        guilty = later.culprit_names and (*(() if mended else guilty), *later.culprit_names)
    return finding


class _Check:
    """The experiments between one finding's good side and the bad end."""

    def __init__(self, lab: Lab, finding: Finding, one_failure: bool) -> None:
        self.lab, self.finding, self.good = lab, finding, finding.sides[0]
        self.end = lab.stack_of(lab.journal.began.bad)
        self.judge: Judge = lab.judge.for_finding(lab, finding)
        if not one_failure and not self.judge.faults_passes:
            self.judge = lab.judge.calibrate(lab, self.good, self.end).judge

    def without_mended_sets(self) -> Finding:
        """Of several sets that each bring the failure at the boundary, keep those that the bad end has."""
        finding, bad = self.finding, self.finding.sides[1]
        sets = finding.blame.sets if finding.blame else ()
        if len(sets) < 2 or bad.release == self.end.release:
            return finding
        try:
            mended = [each for each in sets if self._still_brings_it(each) is False]
            held = tuple(name for each in mended for name in each)
            rest = self._mix(bad, self.good, held) if 0 < len(mended) < len(sets) else None
        except ReleaseGone:
            return finding
        if not rest or not self._shows(rest):
            return finding
        blame = find_culprits(self.lab, self.judge, self.good, rest, "component")
        if not blame.culprits:
            return finding
        ended = replace(as_other_cause(finding, breaks_bad_end=False), components=held)
        return replace(finding, blame=blame, transitions=(*finding.transitions, ended))

    def rest_of_the_step(self) -> Transition | None:
        """Find the components behind what is left of a metric's step once its culprits are undone."""
        lab, metric, blame = self.lab, self.finding.metric, self.finding.blame
        if not metric or not blame or not blame.reverse:
            return None
        values = [v for v in map(self.judge.value, lab.runs(blame.reverse.stack)) if v is not None]
        if not values or (median(values) - metric.good) / (metric.bad - metric.good) < STEP_SHARE:
            return None
        rest = self._mix(self.finding.sides[1], self.good, self.finding.culprit_names)
        while rest and (learnt := lab.judge.calibrate(lab, self.good, rest)).rerun:
            lab.run(learnt.rerun, "component")
        if not rest or learnt.alike or not learnt.judge.faults_passes:
            return None
        blame = find_culprits(lab, learnt.judge, self.good, rest, "component")
        cause = replace(self.finding, blame=blame, target=learnt.judge.target, metric=learnt.judge.metric)
        lasts = blame.culprits and _Check(lab, cause, True)._still_brings_it(cause.culprit_names)
        return as_other_cause(cause, breaks_bad_end=True) if lasts else None

    def cure(self, culprits: Sequence[str]) -> Cure:
        """Run the bad end with the good side's culprits."""
        lab, blame = self.lab, self.finding.blame
        cure = Cure(result="not_possible", components=tuple(culprits), donor=self.good.release)
        if self.finding.sides[1].release == self.end.release and blame and blame.reverse:
            # The reverse swap was this very experiment.
            reverse = blame.reverse
            if reverse.failures >= max(reverse.passes, 1):
                return replace(cure, result="still_fails")
            return _ended(cure, reverse.passes > 0, reverse.others)
        try:
            stack = self._mix(self.end, self.good, culprits)
        except ReleaseGone as error:
            return replace(cure, detail=str(error))
        if not stack:
            return replace(cure, detail="it would not load without all the rest of that release")
        cure = replace(cure, components=stack.swapped or cure.components)
        if fails := self._shows(stack):
            # A judge that counts every failure does not say which.
            own = shown_by(lab.runs(self.end)) or self.judge.target
            if self.judge.faults_passes or any(is_among(run.outcome, own) for run in lab.runs(stack)):
                return replace(cure, result="still_fails")
            return _ended(cure, False, [run.outcome for run in lab.runs(stack) if self.judge.verdict(run)])
        usual = [failure for run in lab.runs(self.good) for failure in run.outcome.failures]
        others = [
            without(run.outcome.failures, usual) for run in lab.runs(stack) if not self.judge.verdict(run)
        ]
        return _ended(cure, fails is False and not all(others), [each[0] for each in others if each])

    def next_boundary(self, held: Sequence[str]) -> Finding | None:
        """Search the releases up to the bad end again, with these components kept at the good side's."""
        lab, judge, good, began = self.lab, self.judge, self.good, self.lab.journal.began
        line = began.order[began.order.index(good.release) :]
        swapped = (self._mix(self.end, good, held) or self.end).swapped

        def stack_of(release: str) -> Stack:
            own = lab.stack_of(release)
            return (
                own
                if own == good
                else replace(own, donor=good.release, swapped=tuple(sorted({*swapped, *held})))
            )

        lab.say(f"{began.bad} has another cause; searching on with {', '.join(held)} from {good.release}")
        while sides := bisect(lab, line, lambda: judge, "component", stack_of=stack_of):
            if is_lasting(lab, judge, good, stack_of(sides[1]), "component"):
                break
        if not sides or lab.journal.position(sides[1]) <= lab.journal.position(self.finding.suspects[-1]):
            return None
        boundary = conclude([tally(lab, judge, stack_of(release)) for release in line], lab.settings)
        suspects, found = began.suspects_between(*sides), boundary.status == "found"
        return replace(
            self.finding,
            status=boundary.status,
            reason="" if found else "The releases in between could not be told apart.",
            first_bad=suspects[0] if found else None,
            suspects=suspects,
            unavailable=unlisted_between(lab, *sides),
            confidence=boundary.confidence,
            rate=boundary.rate,
            good_stack=stack_of(sides[0]),
            bad_stack=stack_of(sides[1]),
            cure=None,
            warnings=(),
        )

    def search_afresh(self, later: Finding) -> Finding | None:
        """Search from the release before a later boundary, if the first cause has ended by then."""
        order, before = self.lab.journal.began.order, later.sides[0].release
        stack = self.lab.stack_of(before)
        if stack == self.good or shows(self.lab, self.judge, stack, self.end, "release") is not False:
            return None
        fresh = search_releases(self.lab, order[order.index(before) :])
        return fresh if fresh.has_boundary else None

    def with_culprits(self, later: Finding) -> Finding:
        """Find the culprits of a boundary that the first cause covers, against the last good release."""
        lab, mix = self.lab, later.sides[1]
        blame = find_culprits(lab, self.judge, self.good, mix, "component")
        shows(lab, self.judge, bad := lab.stack_of(mix.release), self.end, "release")  # for the report
        judge = self.judge.at_boundary(lab, self.good, bad)
        later = replace(later, target=judge.target, metric=judge.metric)
        return replace(later, blame=blame, good_stack=self.good, bad_stack=bad)

    def is_mended(self, culprits: Sequence[str], later: Finding) -> bool:
        """Say whether the bad end's version of these components is shown not to bring the failure."""
        fails = self._still_brings_it(culprits)
        if fails is None and later.culprit_names:
            return self.cure(later.culprit_names).result == "cured"
        return fails is False

    def strikes_as_at_the_end(self, later: Finding) -> bool:
        """Say whether only the later cause ends a run as early as at the bad end, hiding the first."""
        stricter = self.lab.judge.calibrate(self.lab, self.good, self.end).judge.stricter()
        if not stricter or tally(self.lab, stricter, self.finding.sides[1]).failures:
            return False
        return tally(self.lab, stricter, later.sides[1]).failures > 0

    def _still_brings_it(self, culprits: Sequence[str]) -> bool | None:
        """Run the good side with the bad end's version of these components. None means that it can't tell."""
        stack = self._mix(self.good, self.end, culprits)
        return None if stack is None else stack != self.good and self._shows(stack)

    def _mix(self, own: Stack, donor: Stack, components: Sequence[str]) -> Stack | None:
        """Take components from the donor, with what they link. None if that leaves nothing of the release."""
        runs = [*self.lab.runs(own), *self.lab.runs(donor)]
        groups = swap_groups(*self.lab.fetch_pair(own, donor), runs)
        swapped = groups.with_required(components)
        if set(swapped) > set(components) and groups.in_use(builds=False) & groups.requires.keys() <= set(
            swapped
        ):
            return None
        return replace(own, donor=donor.release, swapped=swapped) if swapped else own

    def _shows(self, stack: Stack) -> bool | None:
        lab, judge = self.lab, self.judge
        while not lab.settings.deterministic:
            seen = tally(lab, judge, self.end)
            if (
                seen.failures >= FAILURES_AT_THE_END
                or seen.untestable
                or seen.runs >= lab.settings.passes_to_clear
            ):
                break
            lab.run(self.end, "release")
        like = self._rarer_side()
        while (fails := stack == self.end or shows(lab, judge, stack, like, "component")) is True:
            if is_lasting(lab, judge, self.good, stack, "component"):
                return True
        require_steady(lab, judge, self.good, "component")
        return (
            self._shows(stack) if fails is None and retry_hidden(lab, judge, [stack], "component") else fails
        )

    def _rarer_side(self) -> Stack:
        """Give the stack whose rate a mix is held to. The bad end may owe most of its own to another bug."""
        side = self.finding.sides[1]
        own, end = (tally(self.lab, self.judge, stack) for stack in (side, self.end))
        is_rarer = 0 < own.failures * end.runs < _RARER * end.failures * own.runs
        return side if is_rarer else self.end


def _ended(cure: Cure, passes: bool, others: Sequence[Outcome]) -> Cure:
    """Complete the record of a bad end that no longer shows the target."""
    if passes:
        return replace(cure, result="cured")
    if not others:
        return replace(cure, detail="that mix would not load")
    other = others[-1]
    detail = ": ".join(filter(None, (other.name, other.signature)))
    return replace(
        cure, result="not_possible" if other.name in UNTESTABLE else "fails_otherwise", detail=detail
    )
