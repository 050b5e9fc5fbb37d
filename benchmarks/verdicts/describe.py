"""Put a history and a report into a line each."""

from benchmarks.verdicts.history import SUITES
from benchmarks.verdicts.wordings import SLOW


def truth(history):
    program, answers = history.program, history.answers()
    words = ("quiet" * program.quiet, program.kind, program.launcher and f"under {program.launcher}")
    ends = f"good {history.versions[0]}, bad {history.versions[-1]}"
    parts = [f"{' '.join(filter(None, words))}, {program.seconds:.0f} s, {ends}"]
    parts += [f"{'ANSWER ' * (bug in answers)}{_bug(history, bug)}" for bug in history.bugs]
    parts += [f"{each.symptom.outcome} in {_releases(history, each.span)}" for each in history.obstacles]
    parts += [f"--skip {history.versions[position]}" for position in history.skipped]
    parts += [
        f"{program.steps[step]} fails {rate:.0%} anywhere" for step, rate in program.unsound_tests.items()
    ]
    if program.kind == "benchmark":
        parts.append(f"{program.rows} rows, noise {program.spread:.1%}")
    if history.new_symbol:
        library, position = history.new_symbol
        parts.append(f"{library} needs a new HIP from {history.versions[position - history.fix]}")
    if stray := history.stray:
        parts.append(f"{stray.rate:.1%} strays of {stray.symptom.mark or stray.symptom.outcome}")
    if outage := history.outage:
        parts.append(f"outage {outage.after} runs after the ends, for {outage.runs or 'all'} runs")
    if history.download:
        parts.append(f"{history.download / 1e9:.1f} GB a release" + ", also in parts" * history.in_parts)
    return "; ".join(parts)


def answer(report):
    if isinstance(report, Exception):
        return f"{type(report).__name__}: {' '.join(str(report).split())[:200]}"
    suspects, target = report["suspects"], report["target"]
    where = report["first_bad"] or report["first_fixed"] or "..".join(suspects[:1] + suspects[1:][-1:])
    blamed = (" or " if report["group"] else "+").join(report["components"])
    failure = target and f"({target['outcome']}: {target['signature'][:70]})"
    return " ".join(filter(None, (report["status"], where, blamed, failure)))


def _bug(history, bug):
    symptom, program = bug.symptom, history.program
    if symptom is SLOW:
        what = f"slower by {bug.factor - 1:.0%}" + f" over {bug.drift} releases" * (bug.drift > 1)
    else:
        words = f" '{symptom.mark or symptom.text[:20]}'" if symptom.text else ""
        place = "test" if program.kind in SUITES else "step"
        what = f"{symptom.outcome}{words} at {place} {bug.step} {program.steps[bug.step]}"
    rate = f" in {bug.rate:.0%} of runs" if bug.rate < 1 else ""
    return f"{what}{rate} from " + " with ".join(
        f"{name} {_releases(history, s)}" for name, s in bug.spans.items()
    )


def _releases(history, span):
    ends = [history.versions[position] for position in sorted({span[0], span[-1]}, reverse=history.fix)]
    return "..".join(ends)
