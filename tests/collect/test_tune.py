"""`roofwatch tune`, with a stand-in llama-bench whose speeds are constructed, and with the real one."""

import json
import math
import random
import shlex
import subprocess
import time
from pathlib import Path
from statistics import fmean

import httpx
import pytest

from benchmarks import tune_search
from roofwatch.stats.paired import paired_gain
from tests.collect.stand_ins import DESKTOP, WITH_A_CARD, python_script, write_gguf
from tests.server import free_port

pytestmark = pytest.mark.slow

BENCH = """
import json, os, sys
words = sys.argv[1:]
if words == ["--help"]:
    sys.exit("--list-devices\\n-t, --threads <n> (default: 16)\\n  -d, --n-depth\\n  -ncmoe, --n-cpu-moe\\n{usage}")
if words == ["--list-devices"]:
    sys.exit("Available devices:\\n  BLAS: MKL (0 MiB, 0 MiB free)\\n{devices}")
with open("calls", "a") as calls:
    print(json.dumps(words), file=calls)
count = len(open("calls").readlines())
flags = {{"-ub": "512", "-ngl": "99", "-ncmoe": "0", "-ctk": "f16", "-d": "0"}} | dict(zip(words[::2], words[1::2]))
t, ub, fa, ngl, ncmoe, p, n, d = (int(flags[name]) for name in "-t -ub -fa -ngl -ncmoe -p -n -d".split())
assert os.path.exists(flags["-m"]) and "," not in flags["-m"]
tps = {speed}
print(json.dumps([{{
    "build_commit": "0123abc", "build_number": 9000, "cpu_info": "AMD Ryzen 9 7950X 16-Core Processor",
    "gpu_info": "{gpu}", "backends": "{backends}", "model_filename": flags["-m"], "n_threads": t, "n_ubatch": ub,
    "flash_attn": fa, "n_gpu_layers": ngl, "n_cpu_moe": ncmoe, "type_k": flags["-ctk"], "type_v": flags["-ctk"],
    "n_prompt": p, "n_gen": n, "n_depth": d, "avg_ts": tps * (1 + count % 3 / 1000),
}}], indent=2))
"""
# Decode is best on 8 threads, and prefill on 32 with a micro-batch of 256.
CPU_SPEED = "1000 * (1 + t / 16) * (1.2 if ub == 256 else 1) if p else 100 - 2 * abs(t - 8)"
FIGURES = ("gain", "gain_low", "gain_high")


@pytest.fixture
def tune(roofwatch, program, computer, monkeypatch):
    monkeypatch.setattr("roofwatch.collect.tuning.tuner.MOST_PAIRS", 3)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 60e9}))

    def call(speed, *flags, free_mib=None, usage="", name="Tiny-7M.gguf", **shape):
        card = "NVIDIA GeForce RTX 4090" if free_mib else ""
        devices = f"  CUDA0: {card} (24564 MiB, {free_mib} MiB free)" if free_mib else ""
        script = BENCH.format(
            speed=speed, usage=usage, devices=devices, gpu=card, backends="CUDA" if card else "CPU"
        )
        program("llama-bench", python_script(script))
        return roofwatch("tune", write_gguf(Path(name), has_weights=False, **shape), *flags)

    return call


def calls():
    return [
        dict(zip(words[::2], words[1::2], strict=True)) for words in map(json.loads, Path("calls").open())
    ]


def test_it_finds_each_phases_best_and_the_page_agrees(tune, roofwatch):
    tuned = tune(CPU_SPEED, "--json", "--log", "trials.log", name="my, Tiny 7M.gguf").json
    assert tuned["command"] == "llama-server -m 'my, Tiny 7M.gguf' -c 4096 -np 1 -t 8 -tb 32 -ub 256"
    true_gain = (512 / 2000 + 128 / 84) / (512 / 3600 + 128 / 100) - 1
    assert tuned["gain_low"] < tuned["gain"] == pytest.approx(true_gain, abs=0.005)
    assert tuned["trials"] == tuned["read"][0]["runs"] == len(calls()) - 2
    (sweep,) = roofwatch("check", "trials.log", "--json").json["sweeps"]
    assert {"threads": 8, "prefill_threads": 32, "micro_batch": 256}.items() <= sweep["request"][
        "settings"
    ].items()


def test_the_winner_and_the_defaults_run_in_turn(tune):
    tune(CPU_SPEED)
    assert [call["-t"] for call in calls()[-12:] if call["-n"] != "0"] == ["16", "8", "8", "16", "16", "8"]


def test_the_defaults_may_be_best(tune):
    outcome = tune("100 - abs(t - 16)", "--json")
    assert outcome.json["headline"].startswith("The defaults are best")
    assert [outcome.json[key] for key in ("command", *FIGURES)] == [
        "llama-server -m Tiny-7M.gguf -c 4096 -np 1",
        0,
        0,
        0,
    ]


def test_a_lucky_trial_is_no_gain(tune):
    tuned = tune("2000 if p else 150 if t == 32 and count < 8 else 100", "--json").json
    assert (tuned["pairs"], tuned["gain"], tuned["settings"]) == (3, 0, tuned["defaults"])
    assert "as far as could be shown" in tuned["headline"]


def test_one_failure_of_the_defaults_does_not_overrule_the_confirmation(tune):
    speed = "2000 if p else 150 if t == 32 and count < 8 else 80 if t == 32 else 100"
    tune(speed)
    last_default = max(number for number, call in enumerate(calls(), 1) if call["-t"] == "16")
    Path("calls").unlink()
    tuned = tune(f"sys.exit(1) if count == {last_default} else {speed}", "--json").json
    assert (tuned["pairs"], tuned["gain"], tuned["settings"]) == (2, 0, tuned["defaults"])


def test_a_search_that_is_cut_short_does_not_call_the_defaults_best(tune):
    outcome = tune("__import__('time').sleep(0.4) or (2000 if p else 100)", "--minutes", 0.07)
    assert outcome.out.startswith("Not finished: No gain over the defaults was confirmed")


def test_a_card_that_others_have_filled_is_named(tune, computer):
    computer(WITH_A_CARD)
    outcome = tune(CPU_SPEED, free_mib=1250)
    assert "Only 1,250 of the 24,564 MiB" in outcome.err.partition("0:0")[0]
    assert "only the CPU is tuned" in outcome.out


def test_a_lossy_cache_is_tried_only_when_asked(tune):
    speed = '2000 if p else 130 if flags["-ctk"] == "q8_0" else 100'
    assert "q8_0" not in tune(speed).out + Path("calls").read_text()
    assert "-ctk q8_0 -ctv q8_0" in tune(speed, "--cache-type", "Q8_0").out
    assert all(call["-fa"] == "1" for call in calls() if "-ctv" in call)  # llama.cpp refuses the other


def test_nothing_is_tried_that_cannot_fit_the_card(tune, computer):
    computer(WITH_A_CARD)
    # 40 layers of 0.52 GB each, and 10 GiB free.
    tuned = tune(
        "(100 if p else 1) * ngl", "--json", free_mib=10_240, layers=40, width=4096, wide=15_360
    ).json
    most = max(int(call["-ngl"]) for call in calls())
    assert 12 <= most <= 17
    assert f"-ngl {tuned['settings']['gpu_layers']}" in tuned["command"]


def test_experts_leave_the_card_first_and_the_defaults_fit_themselves(tune, computer):
    computer(WITH_A_CARD)
    speed = '(100 if p else 1) * (20 if "-fitt" in flags else 80 - ncmoe)'
    shape = {"layers": 32, "width": 2048, "wide": 4096, "experts": 16}
    tuned = tune(speed, "--json", free_mib=10_240, usage="  -fitt, --fit-target", **shape).json
    assert {call.get("-ngl") for call in calls() if "-fitt" not in call} == {"999"}
    assert f"-ngl 999 -ncmoe {tuned['settings']['cpu_expert_layers']}" in tuned["command"]
    assert (tuned["defaults"]["fitc"], tuned["gain"] > 1) == (4096, True)


def test_a_trial_that_crashes_is_passed_over(tune):
    tuned = tune(f'sys.exit("out of memory") if ub == 256 else {CPU_SPEED}', "--json").json
    assert ("-ub" in tuned["command"], tuned["gain"] > 0) == (False, True)
    assert "out of memory" in tuned["warnings"][0]


def test_an_interruption_gives_the_best_so_far(tune):
    outcome = tune(f"(os.kill(os.getppid(), 2) or 1) if count == 10 else {CPU_SPEED}", "--json")
    assert (outcome.status, outcome.json["gain"], outcome.json["settings"]["threads"]) == (0, None, 8)
    assert outcome.json["read"][0]["runs"] >= 7


def test_a_build_without_this_machines_instructions_or_gpu_is_named_first(tune, program, computer):
    computer(WITH_A_CARD)
    program("llama-server", "echo 'system_info: n_threads = 16 / 32 | CPU : SSE3 = 1 | REPACK = 1 |'; exit 1")
    outcome = tune(CPU_SPEED)
    before_the_trials = outcome.err.partition("0:0")[0]
    for words in ("does not use AVX2 or AVX512", "this machine has a GPU: NVIDIA GeForce RTX 4090"):
        assert words in before_the_trials
        assert outcome.out.count(words) == 1


@pytest.mark.parametrize(
    ("speed", "flags", "shape", "said"),
    [
        ("1", (), {"layers": 200, "width": 8192, "wide": 28_672}, "The model does not fit"),
        ('sys.exit("unknown architecture")', (), {}, "unknown architecture"),
        ("1", ("--llama-bench", "nowhere"), {}, "Install llama.cpp"),
        ("1", ("--llama-bench", "true"), {}, "does not answer --help as llama-bench does"),
        ("1", ("--context", 100), {}, "the request alone takes 640"),
        ("__import__('time').sleep(60)", ("--minutes", 0.01), {}, "The time ran out"),
    ],
)
def test_what_stops_it_is_named(tune, speed, flags, shape, said):
    outcome = tune(speed, *flags, **shape)
    assert (outcome.status, said in outcome.err) == (2, True)


def test_a_container_is_not_given_more_threads_than_it_may_use(tune, computer, monkeypatch):
    monkeypatch.setattr("roofwatch.cli.tune.with_probe", lambda machine, *_: machine)
    computer(DESKTOP.model_copy(update={"cores": 4, "usable_cpus": 4}))
    tuned = tune("(2000 if p else 100) * (t / 4 if t <= 4 else 0.5)", "--json").json
    assert (tuned["settings"]["threads"], tuned["gain"]) == (4, pytest.approx(1, abs=0.01))


def test_the_search_ends_near_the_best_on_constructed_machines():
    draw, memory, placed = random.Random(0), tune_search.memory_for("Llama-3.1-8B", None), {}
    losses, trials, grids = zip(*(tune_search.tuned(memory, placed, draw) for _ in range(60)), strict=True)
    assert fmean(loss <= 0.03 for loss in losses) >= 0.9
    assert sum(trials) <= sum(grids) / 5


def test_the_interval_holds_the_true_gain_95_times_in_100_despite_drift():
    draw, held = random.Random(0), []
    for _ in range(1000):
        levels = [math.exp(0.1 * pair) for pair in range(4)]
        base, new = ([time * level * draw.lognormvariate(0, 0.03) for level in levels] for time in (1.1, 1))
        gain = paired_gain(base, new)
        held.append(gain.low <= 0.1 <= gain.high)
    assert fmean(held) == pytest.approx(0.95, abs=0.02)


def test_the_real_llama_bench_is_tuned_and_the_command_serves(roofwatch, llama_cpp):
    tuned = roofwatch(
        "tune", llama_cpp, "--minutes", 0.75, "--prompt-tokens", 64, "--generated-tokens", 16, "--json"
    ).json
    assert tuned["trials"] == tuned["read"][0]["runs"] > 2
    port = free_port()
    command = [*shlex.split(tuned["command"]), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_healthy(port):
                time.sleep(0.1)
            assert server.poll() is None
        finally:
            server.kill()


def is_healthy(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).status_code == 200
    except httpx.HTTPError:
        return False
