"""Whether one stack fails as a stack that is known to fail does."""

from bisect_rocm.search.evidence import Settings, Tally

_STRAY_RATE = 0.01


def fails_like(tally: Tally, failing: Tally, settings: Settings, odds: float = 1) -> bool | None:
    """Test, run by run, the rate that `failing` shows against mere strays. None asks for another run.

    Beside 6 failures of 6, three passes give odds of 1/8 * 2/9 * 3/10 = 1 to 120, and two failures
    give 7/8 * 8/9 / 0.01^2 = 7,800 to 1. `odds` are those that it fails, before any run.
    """
    if not tally.runs:
        return None
    if settings.deterministic:
        return tally.failures > 0
    for n in range(tally.failures):
        odds *= (failing.failures + 1 + n) / (failing.runs + 2 + n) / _STRAY_RATE
    for n in range(tally.passes):
        odds *= (failing.passes + 1 + n) / (failing.runs + 2 + tally.failures + n) / (1 - _STRAY_RATE)
    needed = settings.confidence / (1 - settings.confidence)
    if 1 / needed < odds < needed and tally.runs < settings.passes_to_clear:
        return None
    return odds > 1
