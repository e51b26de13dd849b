"""What git adds to a history."""

import json

import pytest

from roofwatch.collect.git import Repository
from tests.repositories import Repo


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """Its dates run backwards, as a wrong clock or a rebase can make them."""
    made = Repo(tmp_path / "repo")
    made.hashes = [
        made.commit(1, f"Change `{number}`", f"2026-03-{28 - number:02}T12:00:00Z") for number in range(20)
    ]
    monkeypatch.chdir(made.path)
    return made


@pytest.fixture
def measure(roofwatch, tmp_path):
    def add(speeds, *flags):
        rows = [f"Llama-3-8B,Q4_K_M,RTX 3090,decode,128,{tps},{commit}" for commit, tps in speeds]
        path = tmp_path / "runs.csv"
        path.write_text("\n".join(["model,quant,device,phase,tokens,tokens_per_second,commit", *rows]))
        outcome = roofwatch("ingest", path, *flags)
        assert outcome.status == 0, outcome.err
        return outcome

    return add


def stepped(hashes, at, left_out=()):
    speeds = [
        (commit, (100 if number < at else 80) + number % 3 / 10) for number, commit in enumerate(hashes)
    ]
    return [pair for number, pair in enumerate(speeds) if number not in left_out][::-1]


def test_runs_go_by_git_and_a_step_names_its_subject_also_with_no_clone(
    repo, measure, roofwatch, monkeypatch, tmp_path
):
    measure(stepped([commit[:9] for commit in repo.hashes], 12))
    monkeypatch.chdir(tmp_path)
    (change,) = roofwatch("changes", "--json").json["changes"]
    facts = [change[key] for key in ("verdict", "commit", "commit_subject", "ordered_by", "bisect")]
    assert facts == ["slower", repo.hashes[12][:9], "Change `12`", "git", None]
    assert f"at commit {repo.hashes[12][:9]} “Change '12'”" in roofwatch("changes").out


def test_a_step_across_unmeasured_commits_is_a_range_with_its_bisect_command(repo, measure, roofwatch):
    measure(stepped(repo.hashes, 12, left_out=range(9, 14)))
    said = roofwatch("changes").out
    assert "(one of 6 commits)" in said
    assert f"roofwatch bisect {repo.hashes[8][:12]} {repo.hashes[14][:12]} --metric decode_tps" in said


def test_a_branch_is_in_no_history_until_it_is_the_main_line(repo, measure, roofwatch):
    repo.git("switch", "-c", "topic")
    own = [repo.commit(1) for _ in range(5)]
    measure(stepped(repo.hashes + own, 20))
    assert roofwatch("changes", "--fail-on-regression").status == 0
    assert "5 commits on branches" in roofwatch("changes").out
    repo.git("branch", "-f", "main", "topic")
    assert roofwatch("changes", "--fail-on-regression").status == 1
    repo.git("branch", "-f", "main", repo.hashes[3])  # as a clone that is out of date has it
    repo.git("reflog", "expire", "--expire=all", "--all")
    assert roofwatch("changes", "--fail-on-regression").status == 1


def test_stored_sides_go_by_refs_and_a_branch_by_its_merge_base(
    repo, measure, roofwatch, monkeypatch, tmp_path
):
    repo.git("switch", "-c", "topic", repo.hashes[10])
    topic = repo.commit(1)
    measure([*stepped(repo.hashes, 12, left_out=[10]), (topic, 100)])

    def speeds(*sides):
        answer = roofwatch("compare", *sides, "--json").json
        return [round(answer["comparisons"][0][side]) for side in ("base", "new")], answer["warnings"]

    assert speeds("main~8", "main") == ([100, 80], [])
    assert speeds("main", "topic", "--no-merge-base") == ([80, 100], [])
    by_merge_base = ([100, 100], ["The merge base has no stored run, so the base lies 1 commit before it."])
    assert speeds("main", "topic") == by_merge_base
    assert "has no stored run" in roofwatch("compare", "main~9", "main").err
    monkeypatch.chdir(tmp_path)
    assert speeds("merge-base", topic) == by_merge_base


def test_head_becomes_a_hash_and_a_dirty_tree_is_marked(repo, measure, roofwatch):
    (repo.path / "cost").write_text("2")
    for tps, ref in enumerate(("HEAD", "HEAD~1", "nightly"), 100):
        measure([("", tps)], "--commit", ref)
    rows = roofwatch("sql", "SELECT commit, commit_subject FROM runs ORDER BY decode_tps", "--json").json[
        "rows"
    ]
    assert rows == [
        [f"{repo.hashes[19]}-dirty", "Change `19`"],
        [repo.hashes[18], "Change `18`"],
        ["nightly", None],
    ]


def test_a_merged_branch_is_no_part_of_the_main_line_and_another_line_can_be_named(repo, monkeypatch):
    repo.git("switch", "-c", "develop", repo.hashes[5])
    own = repo.commit(1)
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "develop", "-m", "Merge")

    def places():
        return [
            (one.line, one.number)
            for one in Repository().describe([own, "f" * 40, repo.hashes[6], "no such"])
        ]

    assert places() == [("branch", 5), ("main", 6)]
    monkeypatch.setenv("ROOFWATCH_BRANCH", "develop")
    assert places() == [("main", 6), ("branch", 5)]


def test_a_shallow_clone_claims_no_more_than_it_sees(repo, tmp_path, monkeypatch):
    repo.git("branch", "topic", repo.hashes[5])
    repo.git("clone", "--depth=1", "--no-single-branch", f"file://{repo.path}", tmp_path / "shallow")

    def places():
        return [
            (one.line, one.number)
            for one in Repository(tmp_path / "shallow").describe([repo.hashes[19], repo.hashes[5]])
        ]

    assert places() == [("main", None), (None, None)]
    repo.git("-C", tmp_path / "shallow", "checkout", "topic")
    monkeypatch.setenv("GITHUB_HEAD_REF", "topic")
    assert places()[1] == ("branch", None)


def test_a_server_learns_of_a_branch_before_its_runs(repo, measure, roofwatch, server):
    url = server.start().url
    measure(stepped(repo.hashes, 20), "--server", url)
    repo.git("switch", "-c", "topic")
    pushed = measure([(repo.commit(1)[:8], 50)], "--server", url, "--json").json
    assert (pushed["regressions"], pushed["alerts"]) == ([], [])
    rows = roofwatch(
        "sql", "SELECT on_branch, count(commit_subject) FROM runs GROUP BY 1 ORDER BY 1", "--json"
    ).json["rows"]
    assert rows == [[False, 20], [True, 1]]


def test_saved_benchmarks_give_their_commits(repo, roofwatch):
    (folder := repo.path / ".benchmarks" / "Linux-CPython-3.11-64bit").mkdir(parents=True)
    for number, (commit, tps) in enumerate(stepped(repo.hashes, 12)):
        saved = {
            "commit_info": {"id": commit, "dirty": not number},
            "benchmarks": [{"fullname": "test_ops.py::test_rope", "stats": {"median": 1 / tps}}],
        }
        (folder / f"{number:04}_{commit}.json").write_text(json.dumps(saved, indent=4))
    roofwatch("ingest", ".benchmarks")
    assert [change["commit"] for change in roofwatch("changes", "--json").json["changes"]] == [
        repo.hashes[12]
    ]
    assert roofwatch("compare", "main~10", "main").out.count(f"{repo.hashes[19][:10]}-dirty") == 1


def test_uncommitted_work_and_a_commit_that_was_amended_away_are_in_no_history(repo, measure, roofwatch):
    measure([*stepped(repo.hashes, 20), *[(f"{repo.hashes[19]}-dirty", 30 + tps) for tps in range(4)]])
    assert roofwatch("changes", "--fail-on-regression").status == 0
    measure([(repo.commit(2)[:8], 50 + tps) for tps in range(4)])
    assert roofwatch("changes", "--fail-on-regression").status == 1
    repo.git("reset", "--hard", repo.hashes[19])
    assert roofwatch("changes", "--fail-on-regression").status == 0
