"""Choose the judge that the options call for."""

from __future__ import annotations

from bisect_rocm.options import NO_COMPARISON, Options
from bisect_rocm.verdicts.failure_judges import AnyFailure, SameFailure, UntilFixed
from bisect_rocm.verdicts.judge import Judge
from bisect_rocm.verdicts.measure import Measure
from bisect_rocm.verdicts.output_change import OutputChange
from bisect_rocm.verdicts.slowdown import Slowdown


def choose_judge(options: Options, *, seeks_fix: bool = False, better: str = "") -> Judge:
    """Choose the judge of a hunt, a sweep's row or a report. `better` is a sweep's word on its metric."""
    failures = UntilFixed() if seeks_fix else AnyFailure() if options.match == "any" else SameFailure()
    if not options.metric:
        if options.compare == NO_COMPARISON or options.ask:
            return failures
        return OutputChange(failures=failures, named=options.compare, tolerance=options.tolerance)
    measure = Measure(options.metric)
    return Slowdown(
        measure=measure, failures=failures, better=better or ("" if measure.is_printed else "lower")
    )
