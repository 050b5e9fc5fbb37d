"""A sweep over builds whose names say nothing of their order."""


def test_a_regression_is_announced_once_while_builds_come_and_go(sweep):
    failing = [sweep.script("a", "case $V in f00d | beef | abba) exit 1 ;; esac", deterministic=True)]

    def night(*names):
        builds = sweep.installs(*names) | {"release": [f"{name}={name}" for name in names]}
        sweep.configure(failing, releases={"from": "zulu"}, **builds)

    night("zulu", "main", "f00d", "beef")
    sweep.here(1)
    assert (sweep.data["releases"], sweep.found) == (
        ["zulu", "main", "f00d", "beef"],
        [("a", "f00d", [], True)],
    )
    night("zulu", "beef", "abba")
    sweep.here(0)
    assert (sweep.cells("a"), sweep.data["runs"] > 0) == (["pass", "error", "error"], True)
    assert ("a", "f00d", [], False) in sweep.found


def test_a_range_the_wrong_way_round(sweep):
    builds = sweep.installs("one", "two")
    sweep.configure([sweep.script("a", "")], releases={"from": "two", "to": "one"}, **builds)
    assert "is newer than `to`" in sweep(2).stderr
