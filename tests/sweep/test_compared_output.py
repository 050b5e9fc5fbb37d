"""A sweep compares output only where it is asked to."""

BODY = 'echo "took $$ ms"; [ ${V%.1} = 3.9 ] && echo "sum 7" || echo "sum 1"'


def test_only_a_reproducer_with_a_pattern_is_compared(sweep):
    scripts = [sweep.script("asked", BODY, compare="sum"), sweep.script("plain", BODY)]
    sweep.configure(scripts, **sweep.installs("3.7", "3.8", "3.9"))
    assert "change of output" in sweep.here(1)
    assert sweep.found == [("asked", "3.9.0", [], True)]
    # It stays listed when its releases have left, until one prints as before.
    for version, listed in (("3.9.1", [("asked", "3.9.0", [], False)]), ("3.10", [])):
        sweep.configure(scripts[:1], **sweep.installs(version))
        sweep.here(0)
        assert sweep.found == listed
