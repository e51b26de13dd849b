"""A sweep's winner and its command. Files named `made-*` and the tables here are constructed."""

import shlex
from pathlib import Path

import pytest

from roofwatch.diagnose.sweeps.choice import command_for, winner
from roofwatch.present.sweeps import sweep_result
from tests.diagnose.test_sweeps import sweep_in
from tests.logs import ON_RTX_4090

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"


def sweep_of_file(name):
    return sweep_in((FAULTS / name).read_text(encoding="utf-8"))


def bench_table(head, *rows):
    """Each row is a value of the setting, a test and its rate."""
    lines = [f"| model | size | params | backend | {head} | test | t/s |"]
    start = "| llama 8B Q4_K - Medium | 4.58 GiB | 8.03 B | CUDA"
    return "\n".join([*lines, *(f"{start} | {value} | {test} | {rate} |" for value, test, rate in rows), ""])


def sweep_json(sweep, prompt_tokens=512, generated_tokens=128):
    return sweep_result(sweep, prompt_tokens, generated_tokens).model_dump()


def test_a_slow_row_does_not_win_by_being_noisy():
    sweep = sweep_of_file("made-sweep-noisy-row.md")
    answer = sweep_json(sweep)
    assert answer["best"]["prefill"] == {"micro_batch": 512}
    (note,) = answer["warnings"]
    assert "micro-batch 128 (±23%)" in note
    assert sweep.matters(sweep.main_tests["prefill"], "micro_batch")


@pytest.mark.parametrize(
    ("small", "best", "notes"),
    [
        ("3300.00 ± 900.00", 512, 1),  # ahead, by far less than its noise
        ("5000.00 ± 900.00", 128, 0),  # ahead, however noisy
        ("3200.00 ± 50.00", 128, 0),  # as fast, and cheaper
        ("3100.00 ± 150.00", 512, 0),
    ],
)
def test_noise_neither_wins_nor_loses_a_clear_lead(small, best, notes):
    answer = sweep_json(
        sweep_in(bench_table("n_ubatch", (128, "pp512", small), (512, "pp512", "3240.00 ± 12.00")))
    )
    assert (answer["best"]["prefill"], len(answer["warnings"])) == ({"micro_batch": best}, notes)


def test_one_run_of_each_wins_nothing_by_a_hair():
    rows = (128, "pp512", "3230.00 ± 0.00"), (512, "pp512", "3240.00 ± 0.00")
    answer = sweep_json(sweep_in(bench_table("n_ubatch", *rows)))
    assert answer["best"]["prefill"] == {"micro_batch": 128}
    assert "ran once" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("prompt", "micro_batch", "seconds"), [(8192, 1024, 2.598), (6000, 1024, 2.151), (512, 512, 1.027)]
)
def test_a_request_is_timed_by_the_nearest_prompt_length(prompt, micro_batch, seconds):
    answer = sweep_json(sweep_of_file("made-sweep-two-prompt-lengths.md"), prompt, 128)
    assert answer["request"]["settings"] == {"micro_batch": micro_batch, "flash_attention": "on"}
    assert answer["request"]["seconds"] == pytest.approx(seconds, abs=1e-3)
    assert any("at depth 0" in note for note in answer["warnings"]) == (prompt > 512)


@pytest.mark.parametrize(("prompt", "flash", "seconds"), [(512, "off", 0.128 + 5), (16000, "on", 8 + 6.25)])
def test_a_request_is_timed_by_the_nearest_depth(prompt, flash, seconds):
    tests = ("pp512", "tg128", "pp512 @ d16384", "tg128 @ d16384")
    rates = {0: (4000, 100, 1000, 40), 1: (4000, 90, 2000, 80)}
    rows = [
        (fa, test, f"{tps}.00 ± 0.10") for fa in rates for test, tps in zip(tests, rates[fa], strict=True)
    ]
    request = sweep_json(sweep_in(bench_table("fa", *rows)), prompt, 500)["request"]
    assert (request["settings"], request["seconds"]) == ({"flash_attention": flash}, pytest.approx(seconds))


def test_the_winning_quantisation_is_given_with_its_file(roofwatch):
    out = roofwatch("check", FAULTS / "sweep-q8-beats-q4.jsonl").out
    assert "llama-server -m smol-q8_0.gguf -t 1 -fa on\n" in out
    assert "smaller quantisation" not in out


def test_an_override_is_in_the_command_and_the_losers_raise_no_alarm(roofwatch):
    answer = roofwatch("check", FAULTS / "made-ot.md", "--json").json
    assert (
        answer["sweeps"][0]["request"]["command"] == "llama-server -m MODEL.gguf -ngl 99 -ot ffn_up_exps=CPU"
    )
    assert {finding["severity"] for finding in answer["findings"]} == {"info"}


def test_the_winner_of_a_sweep_still_raises_its_own_alarm(roofwatch, tmp_path):
    rows = (16, "tg128", "3.00 ± 0.10"), (99, "tg128", "20.00 ± 0.10")
    (log := tmp_path / "sweep.md").write_text(bench_table("ngl", *rows), encoding="utf-8")
    findings = roofwatch("check", log, "--json", *ON_RTX_4090).json["findings"]
    assert {one["subject"][-8:] for one in findings if one["severity"] != "info"} == {"(ngl=99)"}


def test_a_pattern_reaches_the_server_as_the_server_spells_it():
    patterns = r"ffn_(up\|down)_exps=CPU;attn_q=CPU", "exps=CPU"
    sweep = sweep_in(
        bench_table("ot", (patterns[0], "tg128", "30.00 ± 0.10"), (patterns[1], "tg128", "20.00 ± 0.10"))
    )
    words = shlex.split(command_for(sweep, *winner(sweep, 512, 128)))
    assert words[3:] == ["-ot", "ffn_(up|down)_exps=CPU,attn_q=CPU"]


def test_a_setting_with_no_known_flag_is_named_beside_the_command(roofwatch, tmp_path):
    rows = (1, "tg128", "30.00 ± 0.10"), (2, "tg128", "20.00 ± 0.10")
    (log := tmp_path / "sweep.md").write_text(bench_table("amb", *rows), encoding="utf-8")
    assert "Also set: Amb 1." in roofwatch("check", log).out
