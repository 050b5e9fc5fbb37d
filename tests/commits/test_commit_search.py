"""The commit stage on real histories, with played runs, so that every commit can take its turn as culprit."""

import random
from contextlib import closing

import pytest

from bisect_rocm.journal.finding import Metric
from bisect_rocm.options import Options
from bisect_rocm.store.store import Store
from bisect_rocm.verdicts.choose_judge import choose_judge
from tests.commits.monorepo import FAULT, Repository, random_history
from tests.commits.played import UNBUILT, PlayedLab, descent_of
from tests.report.hunts import ABORT, PASS


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with closing(Store(tmp_path_factory.mktemp("cache"))) as store:
        yield store


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    repository = Repository().fill("s0 s-pick d-good").fill("s1 b2 s3 d4 b5 d6 b7 s8 b9", on="s0")
    repository.fill("s-a b-b s-c", on="s3").commit("merge", on="b9", merges="s-c").fill("s10 d-bad")
    return repository.write(tmp_path_factory.mktemp("git") / "small")


def outcomes(repository, fails, unbuilt=()):
    """`fails` is asked with the names of a commit and its ancestors."""
    ancestors = {value: repository.ancestors(name) for name, value in repository.hashes.items()}
    broken = {repository.hashes[name] for name in unbuilt}
    return lambda commit: UNBUILT if commit in broken else ABORT if fails(ancestors[commit]) else PASS


@pytest.mark.parametrize("seeks_fix", [False, True])
def test_any_commit_can_be_the_answer_and_its_parents_are_tested(store, tmp_path, seeks_fix):
    repository = random_history(random.Random(seeks_fix), 30, merges=0.2).write(tmp_path / "git")
    descent = descent_of(
        store, repository, *("good", "develop")[:: -1 if seeks_fix else 1], seeks_fix=seeks_fix
    )
    assert sum(len(each.parents) > 1 for each in descent.history) > 1
    for commit in descent.history:
        (name,) = repository.names([commit.hash])
        played = outcomes(repository, lambda has, name=name: (name in has) != seeks_fix)
        found = PlayedLab(descent, played, deterministic=int(commit.hash, 16) % 3 > 0).search()
        assert (found.status, found.suspects) == ("found", (commit.hash,)), name
        assert {*commit.parents, commit.hash} <= {each.hash for each in found.tested}


@pytest.mark.parametrize(
    ("guilty", "unbuilt", "suspects", "spared"),
    [
        ("s8", "s1 b2", "s8", "d4 b5 d6"),
        ("s8", "s3 d4 b5 d6 b7", "s3 d4 b5 d6 b7 s8", "d4 b5 d6"),
        ("s3", "s3", "s3 d4", ""),
        ("s-c", "b-b", "b-b s-c", ""),
        ("s-a", "merge", "s-a b-b s-c merge s10", ""),
    ],
)
def test_commits_that_do_not_build_are_skipped_and_stay_suspects(
    store, small, guilty, unbuilt, suspects, spared
):
    played = outcomes(small, lambda has: guilty in has, unbuilt.split())
    found = PlayedLab(descent_of(store, small, "d-good", "d-bad"), played).search()
    assert sorted(small.names(found.suspects)) == sorted(suspects.split())
    assert found.status == ("range" if " " in suspects else "found")
    assert not set(spared.split()) & set(small.names(each.hash for each in found.tested))


@pytest.mark.parametrize(
    ("fails", "unbuilt", "said", "built"),
    [
        (lambda has: True, "", "good commit, {d-good:.12}, shows the failure too", 2),
        (lambda has: False, "", "bad commit, {d-bad:.12}, never showed the failure", 2),
        (lambda has: "s8" in has, "d-good", "good commit, {d-good:.12}, could not be tested", 1),
        (lambda has: "s8" in has, "d-bad", "bad commit, {d-bad:.12}, could not be tested", 2),
        (lambda has: "s-pick" not in has, "", "`--good {d-good:.12} --bad {s0:.12}`", None),
    ],
)
def test_says_why_no_commit_is_blamed(store, small, fails, unbuilt, said, built):
    found = PlayedLab(
        descent_of(store, small, "d-good", "d-bad"), outcomes(small, fails, unbuilt.split())
    ).search()
    assert (found.status, found.suspects) == ("inconclusive", ())
    assert said.format_map(small.hashes) in found.reason
    assert built in (None, len(found.tested))


@pytest.mark.parametrize("guilty", ["b5", "b-b"])
def test_a_search_that_is_stopped_after_every_run_never_clears_the_culprit(store, small, guilty):
    descent, played = descent_of(store, small, "d-good", "d-bad"), outcomes(small, lambda has: guilty in has)
    whole, lab = PlayedLab(descent, played), PlayedLab(descent, played, budget=1)
    while "is spent" in (found := lab.search()).reason:
        assert not found.suspects or guilty in small.names(found.suspects)
        lab.budget += 1
    assert found.suspects == whole.search().suspects == (small.hashes[guilty],)
    assert lab.count == whole.count


def test_an_intermittent_failure_is_not_cleared_by_a_lucky_run(store, small):
    chance, descent = random.Random(0), descent_of(store, small, "d-good", "d-bad")
    for guilty in ("s1", "d4", "s8", "s-c", "merge", "d-bad") * 2:
        played = outcomes(small, lambda has, guilty=guilty: guilty in has and chance.random() < 0.5)
        assert small.names(PlayedLab(descent, played).search().suspects) == [guilty]


def test_a_build_that_keeps_the_fault_once_it_has_had_it_is_redone_from_clean(store, small):
    honest, built = outcomes(small, lambda has: "s8" in has), {}

    def stale(commit):
        kept = ABORT if ABORT in built.values() else honest(commit)
        return honest(commit) if lab.journal.descent.is_clean else built.setdefault(commit, kept)

    lab = PlayedLab(descent_of(store, small, "d-good", "d-bad"), stale)
    assert small.names(lab.search().suspects) == ["s8"]


def test_a_merge_is_not_blamed_for_a_branch_that_began_with_an_old_fault(store, small):
    played = outcomes(small, lambda has: "b-b" in has or ("s1" in has and "d4" not in has))
    found = PlayedLab(descent_of(store, small, "d4", "d-bad"), played).search()
    assert (found.status, small.names(found.suspects)) == ("range", ["s-a", "b-b", "s-c", "merge"])


def test_a_commit_that_was_reverted_is_not_blamed_for_its_return(store, tmp_path):
    made = (
        Repository().fill("s0 s1 s2").commit("try", {FAULT: "1"}, subject="Tune it (#7)").fill("s3 s4 s5 s6")
    )
    made.commit("undo", {FAULT: ""}, subject='Revert "Tune it" (#8)').commit("again", {FAULT: "1"}).fill("s7")
    history = made.write(tmp_path / "git")
    played = outcomes(history, lambda has: "again" in has or ("try" in has and "undo" not in has))
    found = PlayedLab(descent_of(store, history, "s0", "s7"), played).search()
    assert history.names(found.suspects) == ["again"]
    assert history.hashes["try"] in {each.hash for each in found.tested}


def test_an_outage_in_mid_search_is_not_laid_to_a_commit(store, small):
    descent, played = descent_of(store, small, "d-good", "d-bad"), outcomes(small, lambda has: "s10" in has)
    for start in (4, 7, 10):
        lab = PlayedLab(descent, None)
        lab.outcome = lambda commit, lab=lab, start=start: (
            ABORT if 0 <= lab.count - start < 5 else played(commit)
        )
        assert small.names(lab.search().suspects) == ["s10"], start


@pytest.mark.parametrize(
    ("steps", "suspects", "said"),
    [
        ({"s8": 40}, ["s8"], ""),
        ({"s3": 10, "s8": 20, "s10": 10}, ["s8"], "only 50%"),
        ({}, [], "is no worse"),
    ],
)
def test_a_metric_gets_the_levels_of_the_local_builds(store, small, steps, suspects, said):
    def level(commit):
        return 50 + sum(steps.get(name, 0) for name in small.ancestors(*small.names([commit])))

    lab = PlayedLab(descent_of(store, small, "d-good", "d-bad"), lambda _: PASS, deterministic=True)
    lab.judge, lab.value = choose_judge(Options(metric="time")), level
    # Both releases were quicker than any local build.
    found = lab.search(metric=Metric(good=10, bad=20, noise=0, threshold=15, repeats=1))
    assert small.names(found.suspects) == suspects
    assert said in found.warning + found.reason and bool(said) == bool(found.warning + found.reason)
