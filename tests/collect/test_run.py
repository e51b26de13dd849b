"""`roofwatch run` on this computer, with stand-in benchmarks and with the real llama-bench."""

import io
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from roofwatch.collect import command_lines, programs
from roofwatch.collect.computer import machine_name, this_computer
from roofwatch.collect.probe import with_probe
from roofwatch.diagnose.catalog import UserCatalog
from tests.collect.stand_ins import DESKTOP, install, write_gguf
from tests.collect.test_recorded_logs import PROBE
from tests.logs import header, timings
from tests.server import ROOFWATCH, free_port

MODEL = ("--model", "Llama-3-8B", "--quant", "Q4_K_M")
PRINT = f"cat <<END\n{timings(150, 12)}END\n"


def stored(roofwatch, columns="count(*)"):
    return roofwatch("sql", f"SELECT {columns} FROM runs", "--json").json["rows"]


def is_gone(pid_file):
    try:
        return psutil.Process(int(Path(pid_file).read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_equal_repeats_are_judged_and_stored_with_no_device_flag(roofwatch, program, computer):
    program("bench", f'printf "%s\\n" "$@" > arguments\n{PRINT}')
    outcome = roofwatch(
        "run", *MODEL, "--repeat", 3, "--json", "--", "bench", "two words; $HOME", "--db", "-h"
    )
    assert outcome.status == 0
    assert [(run["device"], run["machine"], run["origins"]["device"]) for run in outcome.json["runs"]] == [
        ("AMD Ryzen 9 7950X", "desktop", "machine")
    ] * 3
    assert outcome.json["verdict"]["status"] == "normal"
    assert outcome.err.count("prompt eval time") == 3
    assert Path("arguments").read_text().splitlines() == ["two words; $HOME", "--db", "-h"]
    assert stored(roofwatch) == [[3]]


def test_the_commands_own_json_flag_is_its_own(roofwatch, program, computer):
    program("bench", "exit 1")
    assert roofwatch("run", "--", "bench", "--json").out == ""


def test_the_saved_log_tells_the_same_story_elsewhere(roofwatch, program, computer, tmp_path):
    write_gguf(tmp_path / "Tiny-7M.gguf", has_weights=False)
    computer(DESKTOP.model_copy(update={"cpu": "Nameless CPU", "probe": PROBE}))
    program("bench", PRINT)
    flags = ("--device", "Nameless CPU", "--label", 'it\'s "new"', "--log", "sent.log", "--json")
    here = roofwatch("run", *flags, "--", "bench", "-md", "draft.gguf", "-m", "Tiny-7M.gguf").json
    there = roofwatch("check", "sent.log", "--json", "--db", tmp_path / "other.duckdb").json
    assert here["verdict"] == there["verdict"]
    for (run,) in (here["runs"], there["runs"]):
        assert (run["model"], run["quant"], run["label"]) == ("Tiny-7M", "F16", 'it\'s "new"')
        assert run["decode"] == here["runs"][0]["decode"] is not None


@pytest.mark.parametrize(
    ("ending", "said"),
    [("exit 3", "failed with exit status 3"), ("kill -SEGV $$", "Segmentation fault (signal 11)")],
)
def test_a_failure_gives_2_and_keeps_what_was_measured(roofwatch, program, computer, ending, said):
    program("bench", f"{PRINT}[ -e ran ] && {ending}; touch ran")
    outcome = roofwatch("run", *MODEL, "--repeat", 5, "--json", "--", "bench")
    assert (outcome.status, len(outcome.json["runs"])) == (2, 2)
    assert said in outcome.json["error"]
    assert stored(roofwatch) == [[2]]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("nowhere", "There is no program 'nowhere'"),
        ("llama-bench -m x", "No shell is used"),
        ("./text", "Check its permissions"),
        ("true", "printed no speed"),
    ],
)
def test_what_gives_no_measurement_is_named(roofwatch, computer, store_path, command, said):
    Path("text").touch()
    outcome = roofwatch("run", "--", command)
    assert (outcome.status, said in outcome.err, store_path.exists()) == (2, True, False)


@pytest.mark.parametrize(("flags", "said"), [(("--timeout", 0.5), "did not end within"), ((), "hung")])
def test_a_hang_is_stopped_with_all_that_it_started(roofwatch, program, computer, monkeypatch, flags, said):
    monkeypatch.setattr(programs, "IDLE_HANG_S", 0.5)
    monkeypatch.setattr(programs, "GRACE_S", 0.3)
    program("bench", f"{PRINT}trap '' INT TERM; setsid sleep 99 & echo $! > pid; sleep 99")
    outcome = roofwatch("run", *MODEL, *flags, "--", "bench")
    assert (outcome.status, said in outcome.err, is_gone("pid")) == (2, True, True)
    assert stored(roofwatch) == [[1]]


def test_a_child_that_outlives_the_command_is_ended(roofwatch, program, computer):
    daemon = "setsid -f sh -c 'echo $$ > daemon; exec sleep 99'; until [ -s daemon ]; do :; done"
    program("bench", f"sleep 99 & echo $! > pid\n{daemon}\n{PRINT}")
    assert (roofwatch("run", *MODEL, "--", "bench").status, is_gone("pid"), is_gone("daemon")) == (
        0,
        True,
        True,
    )


def test_the_time_of_a_child_that_nobody_waits_for_is_the_commands_own(tmp_path):
    code = f"import time\nwhile time.process_time() < 0.3: pass\nopen('{tmp_path}/done', 'w'); time.sleep(99)"
    burn = shlex.join([sys.executable, "-c", code])
    before_s = sum(os.times()[2:4])
    script = f"{burn} & until [ -e {tmp_path}/done ]; do sleep 0.1; done"
    programs.execute(["sh", "-c", script], io.BytesIO(), programs.Supervision())
    assert sum(os.times()[2:4]) - before_s >= 0.25


def test_endless_output_is_stopped(roofwatch, computer, monkeypatch):
    monkeypatch.setattr(programs, "MOST_OUTPUT_BYTES", 1 << 16)
    outcome = roofwatch("run", "--", "yes", "x" * 5000)
    assert (outcome.status, "MiB, and was stopped" in outcome.err) == (2, True)


def test_a_store_that_cannot_be_written_loses_neither_answer_nor_log(
    roofwatch, program, computer, monkeypatch
):
    monkeypatch.setattr("roofwatch.cli.push.TRIES", 1)
    program("bench", PRINT)
    outcome = roofwatch("run", *MODEL, "--server", f"http://127.0.0.1:{free_port()}", "--", "bench")
    assert (outcome.status, "Normal (1 of 1" in outcome.out) == (2, True)
    kept = outcome.err.partition("The log is kept in ")[2].partition(". `")[0]
    assert roofwatch("ingest", kept, "--json").json["runs"] == 1


def test_a_wrong_flag_is_refused_before_the_command_runs(roofwatch, program, computer):
    program("bench", "touch ran")
    for flags in (
        ("--server", "team"),
        ("--json", "--markdown"),
        ("--log", "no/such.log"),
        ("--device-count", 0),
    ):
        assert (roofwatch("run", *flags, "--", "bench").status, Path("ran").exists()) == (2, False)


def test_keys_stay_out_of_the_log_that_is_sent(roofwatch, program, computer):
    program("bench", f"echo hf_token=s3cret-echoed\n{PRINT}")
    keys = ("--api-key", "s3cret-one", "s3cret-two", "-u", "me:s3cret-pass")
    roofwatch("run", "--log", "sent.log", "--", "bench", *keys, "-p", "a\nb")
    assert "s3cret" not in Path("sent.log").read_text()
    assert roofwatch("parse", "sent.log", "--json").json["runs"]


def test_the_commit_is_the_repositorys_or_the_builds_own(
    roofwatch, program, computer, tmp_path_factory, monkeypatch
):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit_of(output):
        program("bench", f"cat <<END\n{output}END")
        return roofwatch("run", *MODEL, "--json", "--", "bench").json["runs"][0]["commit"]

    git("init")
    for text in "12":
        Path("code").write_text(text)
        git("add", "code")
        git("commit", "-m", text)
    earlier, newest = git("rev-parse", "HEAD~", "HEAD").split()
    assert commit_of(header() + timings()) == newest
    assert commit_of(header().replace("0123abcde", earlier[:9]) + timings()) == earlier[:9]
    installed = install(tmp_path_factory.mktemp("opt"), monkeypatch, "llama-bench", "bench")
    program("bench", f"cat <<END\n{header()}{timings()}END")
    assert roofwatch("run", "--json", "--", "env", installed).json["runs"][0]["commit"] == "0123abcde"
    Path("code").write_text("3")
    assert commit_of(timings()) == f"{newest}-dirty"


@pytest.mark.parametrize(
    ("command", "is_client", "is_remote"),
    [
        ("llama-bench -m a.gguf", False, False),
        ("llama-server -m a.gguf --host 10.0.0.5", False, False),
        ("llama-bench -m a.gguf -rpc other:50052", False, True),
        ("ollama run llama3 --verbose hi", True, False),
        ("vllm bench serve --model m", True, False),
        ("vllm bench serve --base-url=http://gpu-box:8000", True, True),
        ("python -m sglang.bench_serving --host 127.0.0.1", True, False),
        ("vllm bench throughput --model m", False, False),
        ("curl http://[::1]:8080/completion", True, False),
        ("curl gpu-box:8080/completion", True, True),
        ("ssh gpu-box llama-bench", True, True),
        ("timeout 60 ssh gpu-box bench", True, True),
        ("sh -c adb", True, True),
        ("taskset -c 0 /usr/bin/ollama run llama3", True, False),
        ("docker run image llama-server", True, False),
    ],
)
def test_where_a_commands_work_is_done(monkeypatch, command, is_client, is_remote):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    assert (command_lines.is_client(command.split()), command_lines.is_remote(command.split())) == (
        is_client,
        is_remote,
    )


def test_the_model_files_of_a_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.gguf", "b.gguf", "blob"):
        Path(name).write_bytes(b"GGUF")
    for command, names in [
        (["bench", "-m", "a.gguf,b.gguf"], ["a.gguf", "b.gguf"]),
        (["bench", "--model=blob", "--mmproj", "b.gguf"], ["blob"]),
        (["sh", "-c", "bench -m 'a.gguf' -md b.gguf"], ["a.gguf"]),
        (["script", "b.gguf", "missing.gguf", "x" * 5000], ["b.gguf"]),
    ]:
        assert command_lines.gguf_paths(command) == list(map(Path, names))


def test_a_cpu_is_probed_once_and_only_if_the_catalog_cannot_speak_for_it(monkeypatch):
    probes = []
    monkeypatch.setattr("roofwatch.collect.probe.probe_of", lambda machine: probes.append(1) or PROBE)
    assert with_probe(DESKTOP, UserCatalog(), print).probe is None
    for changes in ({"cpu": "Nameless CPU"}, {"cpu": "Nameless CPU"}, {"cores": 2, "usable_cpus": 2}):
        assert with_probe(DESKTOP.model_copy(update=changes), UserCatalog(), print).probe == PROBE
    assert len(probes) == 2


def test_this_computer_has_a_steady_name_that_is_not_its_hosts():
    machine = this_computer()
    assert machine == this_computer()
    assert 1 <= machine.cores <= machine.usable_cpus <= os.cpu_count()
    assert machine_name("13th Gen Intel(R) Core(TM) i7-13700K", "a") == "i7-13700K-ca9781"
    assert machine_name("AMD Ryzen 7 7840HS w/ Radeon 780M Graphics", "", "4cpu") == "Ryzen-7-7840HS-4cpu"


@pytest.mark.slow
def test_the_probe_command_saves_a_device_that_can_be_predicted(roofwatch, monkeypatch):
    monkeypatch.setattr("roofwatch.collect.probe.SECONDS_PER_TEST", 0)
    (device,) = roofwatch("probe", "--json").json["devices"]
    assert (device["measured"], device["kind"]) == (True, "cpu")
    estimated = roofwatch("estimate", *MODEL, "--device", "this-cpu", "--json").json
    assert estimated["decode"]["ceiling_tps"] == pytest.approx(device["bandwidth_gb_s"] / 4.7, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_what_was_measured(roofwatch, program, tmp_path, number):
    program("bench", f"{PRINT}echo $$ > pid; exec sleep 99")
    command = [ROOFWATCH, "run", *MODEL, "--device", "rtx-4090", "--repeat", "3", "--json", "--", "bench"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        assert any(b" eval time" in line for line in running.stderr)  # while the command still runs
        while not (tmp_path / "pid").exists():
            time.sleep(0.05)
        running.send_signal(number)
        answer = json.loads(running.communicate()[0])
    assert (running.returncode, len(answer["runs"]), is_gone(tmp_path / "pid")) == (2, 1, True)
    assert "was interrupted" in answer["error"]
    assert stored(roofwatch) == [[1]]


@pytest.mark.slow
def test_other_programs_make_a_busy_machine(roofwatch, program):
    program("bench", f"sleep 1.5\n{PRINT}")
    burners = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in range(os.cpu_count())]
    try:
        outcome = roofwatch("run", *MODEL, "--device", "Ryzen 9 7950X", "--", "bench")
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()
    assert "The machine was busy: other programs used" in outcome.out


def test_pushing_to_a_server(roofwatch, program, computer, server):
    program("bench", PRINT)
    answer = roofwatch("run", *MODEL, "--server", server.start().url, "--json", "--", "bench").json
    assert (answer["read"][0]["runs"], answer["regressions"]) == (1, [])
    assert stored(roofwatch, "machine") == [["desktop"]]


def test_the_real_llama_bench_needs_no_flag(roofwatch, llama_cpp, tmp_path):
    command = ("llama-bench", "-m", llama_cpp, "-p", 64, "-n", 32, "-r", 2, "-t", 1)
    outcome = roofwatch("run", "--repeat", 2, "--log", tmp_path / "sent.log", "--json", "--", *command)
    assert outcome.status == 0
    runs = outcome.json["runs"]
    assert [(run["model"], run["quant"], run["machine"]) for run in runs] == [
        ("Random-7M", "F16", this_computer().name)
    ] * 4
    assert '"build_instructions":["' in (tmp_path / "sent.log").read_text()
    assert all(run["device"] and run["shape"] for run in runs)


def test_a_benchmarks_json_takes_the_place_of_its_table(roofwatch, tmp_path):
    saved = {
        "machine_info": {"node": "secret-host"},
        "benchmarks": [
            {
                "fullname": "t.py::test_matmul[8-16-32]",
                "params": {"M": 8, "N": 16, "K": 32},
                "stats": {"median": 0.004},
            }
        ],
    }
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    (tmp_path / "table").write_text(
        "---- benchmark: 1 tests ----\nName (time in ms)   Median\ntest_matmul[8-16-32]   4.0000\n\n1 passed\n"
    )
    command = ("--device", "RTX 4090", "--json", "--log", "run.log", "--", "sh", "-c")
    (kernel,) = roofwatch(
        "run", *command, "cat table; cp saved.json out.json", "--benchmark-json=out.json"
    ).json["kernels"]
    assert (kernel["params"], kernel["time_ms"]) == ({"M": 8, "N": 16, "K": 32}, 4)
    assert "secret-host" not in (tmp_path / "run.log").read_text()
    os.utime("out.json", (0, 0))
    (kernel,) = roofwatch("run", *command, "cat table", "--benchmark-json=out.json").json["kernels"]
    assert kernel["format"] == "pytest-benchmark"


def test_a_watcher_takes_no_probe_of_a_busy_cpu(monkeypatch):
    monkeypatch.setattr("roofwatch.collect.probe.others_share_now", lambda: 0.9)
    told, machine = [], DESKTOP.model_copy(update={"cpu": "Some Processor"})
    assert with_probe(machine, UserCatalog(), told.append, must_last=True) == machine
    assert "too busy" in told[0]
