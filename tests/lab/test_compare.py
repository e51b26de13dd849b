"""`roofwatch compare`. Inputs are constructed, except those from sample_logs."""

import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

import sample_logs
from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.comparison import compare
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.comparing.sides import Side
from roofwatch.lab.selection import Selection
from tests.histories import around, bench, kernels, nightly, requests, rows, table
from tests.logs import observer

SAMPLES = Path(sample_logs.__file__).parent
BEFORE, AFTER = SAMPLES / "executorch-qnn-before.log", SAMPLES / "executorch-qnn-after.log"


@pytest.fixture
def compared(roofwatch):
    def call(*arguments):
        outcome = roofwatch("compare", *arguments, "--json")
        assert outcome.status == 0, outcome.err
        return outcome.json

    return call


@pytest.fixture
def sides(tmp_path):
    return tmp_path / "base.txt", tmp_path / "new.txt"


def by_metric(answer):
    return {row["metric"]: row for row in answer["comparisons"]}


def test_a_long_time_is_shown_in_minutes(roofwatch, sides):
    for path, prefill_ms in zip(sides, (1_217_487, 600_000), strict=True):
        path.write_text(observer(prefill_ms))
    assert re.search(r"20\.3 +10\.0 +min", roofwatch("compare", *sides).out)


def test_two_bare_logs_compare_on_an_assumed_noise(compared, roofwatch, store_path):
    found = by_metric(compared(BEFORE, AFTER))
    assert found["decode_tps"]["relative_change"] == pytest.approx(2.098 / 1.777 - 1)
    assert (found["ttft_ms"]["base"], found["ttft_ms"]["new"]) == (322, 275)
    assert found.pop("load_ms")["noise"] == 0.25
    assert {(row["verdict"], row["noise_from"]) for row in found.values()} == {("unclear", "assumed")}
    assert "5%, assumed" in roofwatch("compare", BEFORE, AFTER).out
    assert not store_path.exists()


def test_the_gate_trips_on_a_regression_that_matters(roofwatch):
    assert roofwatch("compare", BEFORE, AFTER, "--fail-on-regression").status == 0
    assert roofwatch("compare", AFTER, BEFORE).status == 0
    assert roofwatch("compare", AFTER, BEFORE, "--fail-on-regression").status == 1
    assert roofwatch("compare", AFTER, BEFORE, "--fail-on-regression", "--min-change", "20%").status == 0
    only_decode = ("--metric", "decode", "--min-change", "16")  # it fell 15%; the first token took 17% longer
    assert roofwatch("compare", AFTER, BEFORE, "--fail-on-regression", *only_decode).status == 0


def test_identity_flags_give_the_share_of_the_ceiling(compared):
    flags = ("--model", "Llama-3.2-1B", "--quant", "16a4w", "--device", "SM8650")
    decode = by_metric(compared(BEFORE, AFTER, *flags))["decode_tps"]
    assert 0.4 < decode["base_ceiling_share"] < 0.6
    assert decode["new_ceiling_share"] / decode["base_ceiling_share"] == pytest.approx(1.1806, abs=1e-3)


def test_a_gate_with_nothing_to_compare_does_not_pass_and_says_why(roofwatch, compared, sides):
    base, new = table(sides[0], rows(around(90), quant="Q8_0")), table(sides[1], rows(around(140)))
    gate = roofwatch("compare", base, new, "--fail-on-regression", "--json")
    assert (gate.status, gate.json["comparisons"], len(gate.json["unmatched"])) == (2, [], 2)
    assert "--across quant" in gate.err
    (row,) = compared(base, new, "--across", "quant")["comparisons"]
    assert (row["verdict"], row["differences"]) == ("faster", ["quantisation went from Q8_0 to Q4_K_M"])


def test_one_file_compares_across_two_of_its_values(compared, roofwatch, sides):
    log = bench(sides[0], {"samples_ts": around(130)}, {"samples_ts": around(100), "flash_attn": False})
    (row,) = compared(log, log, "--across", "fa=1,0")["comparisons"]
    assert (row["verdict"], row["differences"]) == ("slower", ["flash attention went off"])
    assert "BASE_VALUE" in compared(log, log, "--across", "fa")["warnings"][0]
    assert "It has off, on" in roofwatch("compare", log, log, "--across", "fa=1,7").err


def test_a_fixed_setting_may_differ_and_a_swept_one_must_agree(compared, sides):
    base = bench(sides[0], *({"samples_ts": around(10 * t), "n_threads": t} for t in (1, 2, 4)))
    new = bench(
        sides[1], *({"samples_ts": around(8 * t), "n_threads": t, "flash_attn": False} for t in (2, 1, 8))
    )
    answer = compared(base, new)
    assert [row["relative_change"] for row in answer["comparisons"]] == pytest.approx([-0.2] * 2, abs=1e-3)
    assert all(row["differences"] == ["flash attention went off"] for row in answer["comparisons"])
    alone = [(row["side"], row["settings"].split()[0]) for row in answer["unmatched"]]
    assert alone == [("base", "t=4"), ("new", "t=8")]


def test_a_throttled_repetition_does_not_decide(compared, sides):
    base, new = (
        bench(sides[0], {"samples_ts": around(100)}),
        bench(sides[1], {"samples_ts": [*around(100, 4), 40]}),
    )
    (row,) = compared(base, new)["comparisons"]
    assert row["new"] == pytest.approx(100, rel=0.01)
    assert row["verdict"] != "slower"
    assert (row["noise_from"], row["warnings"]) == ("repetitions", ["1 stray repetition set aside"])


def test_a_shorter_prompt_is_no_regression_but_decode_is_still_judged(compared, sides):
    found = by_metric(
        compared(
            requests(sides[0], *[(200, 300, 100, 2000)] * 3), requests(sides[1], *[(40, 140, 120, 4000)] * 3)
        )
    )
    assert found["prefill_tps"]["relative_change"] < -0.5
    assert (found["prefill_tps"]["verdict"], found["ttft_ms"]["verdict"]) == ("unclear", "unclear")
    assert "from 200 tokens to 40 tokens" in found["prefill_tps"]["warnings"][0]
    assert found["decode_tps"]["verdict"] == "slower"


def test_the_same_mix_of_prompts_is_compared_prompt_by_prompt(compared, sides):
    def suite(path, factor):
        return requests(path, *[(n, factor * (900 + n), 50, 1000) for n in (260, 380, 500)] * 3)

    answer = compared(suite(sides[0], 1), suite(sides[1], 1.12))
    prefill = [row for row in answer["comparisons"] if row["metric"] == "prefill_tps"]
    assert sorted(row["workload"] for row in prefill) == ["260 tokens", "380 tokens", "500 tokens"]
    assert {row["verdict"] for row in prefill} == {"slower"}


def test_kernels_pair_by_their_parameters(compared, sides):
    base = kernels(sides[0], (64, 0.001), (128, 0.008), (256, 0.06))
    answer = compared(base, kernels(sides[1], (128, 0.009), (64, 0.0008), (512, 0.5)))
    said = [(row["params"], row["relative_change"], row["verdict"]) for row in answer["comparisons"]]
    assert said == [
        ({"size": 128}, pytest.approx(0.125), "slower"),
        ({"size": 64}, pytest.approx(-0.2), "faster"),
    ]
    assert [row["params"] for row in answer["unmatched"]] == [{"size": 256}, {"size": 512}]


def test_one_run_a_side_takes_its_noise_from_the_stored_history(compared, roofwatch, sides, tmp_path):
    base, new = table(sides[0], rows([100])), table(sides[1], rows([95]))
    (alone,) = compared(base, new)["comparisons"]
    assert (alone["verdict"], alone["noise_from"]) == ("unclear", "assumed")
    assert alone["runs_needed"] > 1
    roofwatch("ingest", table(tmp_path / "history.csv", nightly([*around(70, 30), *around(100, 30)])))
    (informed,) = compared(base, new)["comparisons"]
    assert (informed["verdict"], informed["noise_from"]) == ("slower", "history")


@pytest.mark.parametrize(("nights", "since_step"), [(16, 6), (215, 7), (360, 8)])
@pytest.mark.slow
def test_a_recent_step_is_no_noise_in_a_live_or_a_pinned_comparison(
    roofwatch, store_path, tmp_path, nights, since_step
):
    rates = [*around(70, nights - since_step), *around(100, since_step, seed=1), 100, 95]
    roofwatch("ingest", table(tmp_path / "history.csv", nightly(rates)))
    workspace = Workspace.of(Store(store_path))

    def judged(view):
        base, new = (
            SideInput("", workspace, Side.of("commit", [f"c{nights + day:03}"]), view) for day in (0, 1)
        )
        (row,) = compare(base, new, lambda: workspace).rows
        return row.judgement

    live, pin = judged(Selection()), Selection(as_of=workspace.current_at)
    assert (live.verdict, live.noise_from) == ("slower", "history")
    assert 0.003 < live.noise < 0.008  # the runs scatter by 0.5%
    roofwatch("ingest", table(tmp_path / "later.csv", nightly(around(100, 30, noise=0.2), nights + 2)))
    workspace.refresh()
    assert judged(pin) == live != judged(Selection())


def test_stored_sides_by_label_commit_and_build_and_against_a_folder(compared, roofwatch, sides, tmp_path):
    old = bench(sides[0], {"samples_ts": around(100), "build_number": 9000})
    (tmp_path / "new").mkdir()
    new = bench(tmp_path / "new" / "run.jsonl", {"samples_ts": around(80)})
    (tmp_path / "new" / "notes.txt").write_text("No timings here.")
    roofwatch("ingest", old, "--label", "main", "--commit", "0123456789abcdef" * 2 + "01234567")
    roofwatch("ingest", new, "--label", "9000", "--commit", "fedcba9")
    for words in (
        ("main", "label:9000"),
        ("0123456", "FEDCBA98765"),
        ("b9000", "9222"),
        ("main", new.parent),
    ):
        answer = compared(*words)
        assert [row["relative_change"] for row in answer["comparisons"]] == pytest.approx([-0.2], abs=1e-3)
    assert "notes.txt" in answer["warnings"][0]
    assert "label:9000 or build:9000" in roofwatch("compare", "main", "9000").err
    assert "Newest labels: 9000, main" in roofwatch("compare", "mian", "9222").err


def test_flags_narrow_stored_sides_and_excluded_runs_stay_out(compared, roofwatch, sides):
    for path, label in zip(sides, "ab", strict=True):
        table(path, rows(around(100), label=label), rows(around(50), label=label, device="rig"))
        roofwatch("ingest", path)
    assert len(compared("a", "b")["comparisons"]) == 2
    assert [round(row["base"]) for row in compared("a", "b", "--device", "rtx-4090")["comparisons"]] == [100]
    assert roofwatch("compare", "a", "b", "--device", "rgi").status == 2
    roofwatch("edit", "new.txt", "--exclude")
    assert roofwatch("compare", "a", "b", "--fail-on-regression").status == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("missing.log", AFTER), "not a file or folder"),
        (("x" * 5000, AFTER), "not a file or folder"),
        ((__file__, AFTER), "No measurement"),
        ((BEFORE, AFTER, "--across", "colour"), "no dimension 'colour'"),
        ((BEFORE, AFTER, "--across", "quant=Q4"), "BASE_VALUE,NEW_VALUE"),
        ((BEFORE, AFTER, "--metric", "speed"), "The metrics are"),
    ],
)
def test_a_wrong_call_says_what_to_do(roofwatch, arguments, said):
    outcome = roofwatch("compare", *arguments)
    assert outcome.status == 2
    assert said in outcome.err


def test_markdown_and_html_lead_with_regressions_and_keep_names_text(roofwatch, sides, tmp_path):
    name = "<script>x</script>|![a](b)"
    base = table(sides[0], rows(around(50), device="steady"), rows(around(100), device=name))
    new = table(sides[1], rows(around(50, seed=1), device="steady"), rows(around(80), device=name))
    markdown = roofwatch("compare", base, new, "--markdown", "-o", tmp_path / "report.html").out
    assert markdown.index("-20.0%") < markdown.index("<summary>1 unchanged") < markdown.index("on steady")
    assert "`<script>x</script>\\|![a](b)`" in markdown
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<svg" in html
    assert "<script" not in html


@pytest.mark.slow
def test_the_terminal_path_imports_nothing_heavy():
    script = f"""import atexit, sys
atexit.register(lambda: print("loaded:", *{{"altair", "pandas", "streamlit"}} & set(sys.modules)))
from roofwatch.cli.main import run
run(["compare", {str(BEFORE)!r}, {str(AFTER)!r}])"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8", check=True)
    assert done.stdout.splitlines()[-1] == "loaded:"


def test_the_first_of_several_values_is_the_base_for_each_other(compared, roofwatch, sides):
    log = bench(sides[0], *({"samples_ts": around(10 * t), "n_threads": t} for t in (1, 2, 3, 4)))
    found = compared(log, log, "--across", "threads=1,2,3")
    assert {row["differences"][0]: round(row["relative_change"]) for row in found["comparisons"]} == {
        "threads went from 1 to 2": 1,
        "threads went from 1 to 3": 2,
    }
    assert found["unmatched"] == []
    assert "t=3" in roofwatch("compare", log, log, "--across", "threads=1,2,3").out


def runtimes_table(path, device, *runs):
    head = "model,device,runtime,backend,quant,phase,tokens,tokens_per_second\n"
    path.write_text(
        head + "".join(f"Llama-3.2-1B,{device},{setup},decode,128,{tps}\n" for setup, tps in runs)
    )
    return path


def test_runtimes_pair_by_the_width_of_their_formats(compared, roofwatch, sides):
    base = runtimes_table(sides[0], "M2", ("llama.cpp,metal,Q4_0", 90), ("llama.cpp,metal,Q8_0", 60))
    new = runtimes_table(sides[1], "M2", ("mlx-lm,metal,8bit", 66), ("mlx-lm,metal,4bit", 108))
    assert "--across runtime" in compared(base, new)["warnings"][0]
    found = compared(base, new, "--across", "runtime")["comparisons"]
    assert sorted((round(row["base"]), round(row["new"])) for row in found) == [(60, 66), (90, 108)]


@pytest.mark.parametrize("device", ["OnePlus 12", "SM8650"])
def test_runtimes_stand_side_by_side_each_against_its_own_ceiling(compared, roofwatch, sides, device):
    runs = (("llama.cpp,cpu,Q8_0", 30), ("genie,qnn,w4a16", 40), ("litert-lm,gpu,int4", 35))
    log = runtimes_table(sides[0], device, *runs)
    across = ("--across", "runtime=llama.cpp,Genie,LiteRT")
    shares = [
        (row["base_ceiling_share"], row["new_ceiling_share"])
        for row in compared(log, log, *across)["comparisons"]
    ]
    assert [slower > faster for slower, faster in shares] == [True, True]  # it reads twice the bytes
    table = roofwatch("compare", log, log, *across).out.partition("Runtimes for Llama-3.2-1B")[2]
    assert table.index("Genie") < table.index("LiteRT-LM") < table.index("llama.cpp")


def test_two_names_for_the_only_model_of_a_shape_pair_up(compared, sides):
    plain, instruct = (rows(around(100), model=name) for name in ("Llama-3.1-8B", "Llama-3.1-8B-Instruct"))
    (row,) = compared(table(sides[0], plain), table(sides[1], instruct))["comparisons"]
    assert row["differences"] == ["model went from Llama-3.1-8B to Llama-3.1-8B-Instruct"]
    tuned = rows(around(100), model="Hermes-3-Llama-3.1-8B")
    assert compared(table(sides[0], plain, tuned), sides[1])["comparisons"] == []


def test_runtimes_on_two_machines_do_not_pair(compared, sides):
    base = runtimes_table(sides[0], "M1", ("llama.cpp,metal,Q4_0", 60))
    new = runtimes_table(sides[1], "M2", ("mlx,metal,4bit", 100))
    assert compared(base, new, "--across", "runtime")["comparisons"] == []


def test_two_flags_that_choose_set_ups_both_narrow_stored_sides(roofwatch, compared, tmp_path):
    setups = ((1, "DDR4-3200 x2"), (2, "DDR4-3200 x2"), (2, "DDR5-6000 x2"))
    for number, (label, (count, memory)) in enumerate(product(("old", "new"), setups)):
        (path := tmp_path / f"{number}.log").write_text(observer(1000 + number))
        flags = ("--device", "RTX 3090", "--device-count", count, "--host-memory", memory)
        assert roofwatch("ingest", path, "--label", label, *flags).status == 0
    rows = compared("old", "new", "--device-count", 2, "--host-memory", "DDR4-3200 x2")["comparisons"]
    assert {(row["device_count"], row["host_memory"]) for row in rows} == {setups[1]}
    outcome = roofwatch("compare", "old", "new", "--device-count", 1, "--host-memory", "DDR5-6000 x2")
    assert (outcome.status, "Nothing stored has" in outcome.err) == (2, True)
