"""`compare` with a command, and `bisect`, on real git repositories."""

import os
import signal
import subprocess
import time

import pytest

from ingest.errors import StoreError
from roofwatch.collect.recording import Recorder
from tests.collect.stand_ins import write_gguf
from tests.repositories import BENCH, Repo
from tests.server import ROOFWATCH

RUN = ("--device", "RTX 3090", "--json", "--", "./bench.sh")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    made = Repo(tmp_path / "repo", [1000] * 5 + [1300] * 3)
    monkeypatch.chdir(made.path)
    yield made
    assert len(made.git("worktree", "list").splitlines()) == 1
    assert not list((tmp_path / "temp").rglob("bench.sh"))


def stored_runs(roofwatch):
    return roofwatch("sql", "SELECT count(*) FROM runs", "--json").json["rows"][0][0]


def test_each_side_is_built_once_and_the_checkout_is_left_alone(repo, roofwatch, tmp_path):
    (repo.path / "cost").write_text("9000")
    repo.script(".git/hooks/post-checkout", f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
    outcome = roofwatch(
        "compare", "main~3", "main", "--build", f"cat cost >> {tmp_path}/built", "--fail-on-regression", *RUN
    )
    (row,) = outcome.json["comparisons"]
    assert (outcome.status, row["verdict"], row["noise_from"], row["new_runs"]) == (1, "slower", "pairs", 4)
    assert row["relative_change"] == pytest.approx(1 / 1.3 - 1, abs=0.002)
    assert ((tmp_path / "built").read_text(), (repo.path / "cost").read_text()) == ("10001300", "9000")
    assert (stored_runs(roofwatch), (tmp_path / "hooked").exists()) == (8, False)
    assert "uncommitted changes" in outcome.err


@pytest.mark.parametrize(("flags", "verdict"), [((), "same"), (("--no-merge-base",), "faster")])
def test_a_branch_is_compared_with_its_merge_base(repo, roofwatch, flags, verdict):
    repo.git("switch", "-c", "topic", repo.hashes[2])
    repo.commit(1000)
    assert roofwatch("compare", "main", "topic", *flags, *RUN).json["comparisons"][0]["verdict"] == verdict


def test_a_path_into_the_checkout_and_an_editable_install_lead_into_the_worktree(repo, roofwatch):
    (packages := repo.path / ".venv/lib/python3/site-packages").mkdir(parents=True)
    (packages / "own.pth").write_text(f"{repo.path}/python\n")
    for script in (f"cd {repo.path} && ./bench.sh", 'cd "${PYTHONPATH%%/python*}" && ./bench.sh'):
        outcome = roofwatch("compare", "main~3", "main", *RUN[:-1], "sh", "-c", script)
        assert outcome.json["comparisons"][0]["verdict"] == "slower"


def test_a_branch_that_is_merged_is_not_compared_with_itself(repo, roofwatch):
    repo.git("switch", "-c", "topic")
    repo.commit(2000)
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "topic", "-m", "Merge")
    assert "merged into main already" in roofwatch("compare", "main", "topic", *RUN).err


def test_a_model_that_git_does_not_track_is_found_and_a_program_is_not(repo, roofwatch):
    repo.script("bench.sh", BENCH + 'test -f "$1"\n')
    repo.commit(1000)
    repo.commit(1000)
    (repo.path / "model.pte").touch()
    assert roofwatch("compare", "main~1", "main", *RUN, "model.pte").status == 0
    repo.script("built.sh", BENCH)
    (repo.path / ".git/info/exclude").write_text("built.sh")
    for program, said in (
        ("./built.sh", "only tracked files"),
        (repo.path / "built.sh", "same for every commit"),
    ):
        outcome = roofwatch("compare", "main~1", "main", *RUN[:-1], program)
        assert (outcome.status, said in outcome.json["error"]) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("compare", "nowhere", "main", *RUN), "'nowhere' is no commit"),
        (
            ("compare", "main~1", "main", "--build", "echo no compiler; false", *RUN),
            "status 1.\n  no compiler",
        ),
        (("compare", "main~1", "main", *RUN[:-1], "true"), "printed no speed"),
        (("compare", "main~1", "main", "--build", "true", "--json"), "need a command"),
        (("bisect", "main", "main~3", *RUN), "Give the earlier one first"),
        (("bisect", "main", "HEAD", *RUN), "same commit"),
        (("bisect", "main~7", "main", "--only", "rope", *RUN), "No measurement has 'rope'"),
        (("bisect", "main~7", "main", "--repo", "/", *RUN), "finds no repository"),
    ],
)
def test_what_cannot_be_measured_is_refused(repo, roofwatch, arguments, said):
    outcome = roofwatch(*arguments)
    assert (outcome.status, said in outcome.json["error"]) == (2, True)


def test_bisect_names_the_commit_and_stores_its_runs(repo, roofwatch):
    found = roofwatch("bisect", repo.hashes[0], "main", *RUN).json
    assert (found["commit"], found["subject"], found["skipped"]) == (repo.hashes[5], "Change 5", [])
    assert stored_runs(roofwatch) == found["runs"] < 30
    (change,) = roofwatch("changes", "--json").json["changes"]
    assert (change["commit"], change["unmeasured_commits"]) == (repo.hashes[5], 0)


def test_bisect_gives_a_range_where_a_commit_does_not_build(repo, roofwatch):
    build = f"test $(git rev-parse HEAD) != {repo.hashes[4]}"
    found = roofwatch("bisect", repo.hashes[0], "main", "--build", build, *RUN).json
    assert (found["commit"], found["range"]["commits"], found["skipped"]) == (
        None,
        repo.hashes[4:6],
        repo.hashes[4:5],
    )


def test_bisect_says_if_the_ends_do_not_differ(repo, roofwatch):
    found = roofwatch("bisect", "main~2", "main", *RUN).json
    assert (found["commit"], found["range"], "do not differ" in found["headline"]) == (None, None, True)


@pytest.mark.slow
def test_ctrl_c_leaves_nothing_behind_and_keeps_the_runs(repo, roofwatch, tmp_path):
    calls = tmp_path / "calls"
    calls.touch()
    script = f"./bench.sh; printf x >> {calls}; test $(wc -c < {calls}) -lt 4 || sleep 60"
    command = [ROOFWATCH, "bisect", "main~7", "main", *RUN[:-1], "sh", "-c", script]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path / "temp")}) as running:
        while len(calls.read_text()) < 4:
            assert running.poll() is None
            time.sleep(0.05)
        running.send_signal(signal.SIGINT)
    assert (running.returncode, stored_runs(roofwatch), list((tmp_path / "temp").iterdir())) == (2, 3, [])


@pytest.mark.parametrize("command", ["compare", "bisect"])
def test_runs_that_could_not_be_stored_give_status_2_after_the_answer(repo, roofwatch, monkeypatch, command):
    def refuse(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr("roofwatch.cli.measured_log.store_or_push", refuse)
    outcome = roofwatch(command, "main~1", "main", *RUN)
    assert (outcome.status, "headline" in outcome.json) == (2, True)
    assert "The disk is full.\nThe log is kept in" in outcome.json["error"]


def test_each_commit_has_its_own_model_and_build(repo, roofwatch, monkeypatch):
    (repo.path / "bin").mkdir()
    repo.script("bin/llama-bench", BENCH)
    for layers, flags in ((2, "AVX2 = 1"), (3, "AVX2 = 0")):
        write_gguf(repo.path / "model.gguf", layers, has_weights=False)
        repo.script("bin/llama-server", f"#!/bin/sh\necho 'system_info: CPU : SSE3 = 1 | {flags} |'\n")
        repo.commit(1000)
    commands, keep = [], Recorder.keep
    monkeypatch.setattr(
        Recorder, "keep", lambda own, taken: (commands.append(taken.command), keep(own, taken))
    )
    roofwatch("compare", "main~1", "main", "--runs", 4, *RUN[:-1], "bin/llama-bench", "-m", "model.gguf")
    seen = [(one.models[0].architecture.layers, "AVX2" in one.build_instructions) for one in commands[:2]]
    assert seen == [(2, True), (3, False)]
