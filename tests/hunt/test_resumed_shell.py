"""A hunt that is resumed in another shell."""

from tests.rig.numbered import numbered_releases


def test_the_variables_that_steer_rocm_stay_as_they_began(hunt, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HSA_XNACK", "1")
    script = hunt.script("run.sh", 'echo "$HSA_XNACK/$HSA_ENABLE_SDMA/$EDITOR"')
    monkeypatch.setenv("EDITOR", "vi")
    hunt(reproducer=script, **numbered_releases(tmp_path, 2), max_runs=2, compare="none")
    monkeypatch.delenv("HSA_XNACK")
    cli("resume", hunt.out, env={"HSA_ENABLE_SDMA": "0", "EDITOR": "ed"})
    assert hunt.logs() == ["1//vi\n"] * 2 + ["1//ed\n"] * 2
