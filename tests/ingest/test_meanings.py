"""Figures that are not what they seem, and facts that hold from one line on. All inputs are constructed."""

import json
from datetime import UTC, datetime

import pytest

from tests.ingest.constructed import BENCH_ROW, BY_FORMAT
from tests.logs import figures, header, launch, observer, read, reply_to, request, summary, timings

TAG = "llama_print_timings:"


@pytest.mark.parametrize("tag", ["llama_print_timings", "llama_perf_context_print", "common_perf_print"])
def test_every_era_of_the_timing_block(tag):
    sampler = (
        f"{tag}:      sample time =  1.00 ms /   50 runs   (0.02 ms per token, 50000.00 tokens per second)\n"
    )
    log = read(f"{tag}:  load time = 900.50 ms\n{sampler}{timings(tag=tag)}{tag}: total time = 9000.00 ms\n")
    assert figures(log) == [(512, 4000, 128, 125)]
    assert log.runs[0].load_ms == 900.5


def test_a_phase_that_did_not_happen_is_null():
    never = f"{TAG} prompt eval time = 0.00 ms / 1 tokens (0.00 ms per token, inf tokens per second)\n"
    assert figures(read(never + timings(tag=TAG[:-1]).splitlines()[1])) == [(None, None, 128, 125)]


def test_one_token_has_no_rate_of_its_own():
    assert figures(read(request(1, 50, 1000, prompt=1, reply=1))) == [(1, None, 1, None)]


def test_a_new_server_prints_n_tokens_and_divides_by_one_less():
    line = "eval time = 1000.00 ms / 21 tokens (50.00 ms per token, 20.00 tokens per second)\n"
    assert figures(read(f"slot print_timing: id  0 | task 1 | {line}")) == [(None, None, 20, 20)]


def test_a_rate_that_disagrees_with_its_count_and_time_is_warned_of():
    (warning,) = read(timings().replace("125.00", "250.00")).warnings
    assert warning.line == 2
    assert "disagrees" in warning.message


def test_a_cut_log_keeps_its_whole_runs_and_warns_of_the_rest():
    log = read(timings() + timings()[:50])
    assert (len(log.runs), [warning.line for warning in log.warnings]) == (1, [3])


def test_overlapping_requests_and_cached_prompts():
    together = launch(1) + launch(2, slot=1) + reply_to(2, slot=1) + reply_to(1)
    runs = read(together + request(3, cached=900)).runs
    assert [(run.overlapped, run.depth) for run in runs] == [(True, 0), (True, 0), (False, 900)]


def test_llama_speculative_is_marked():
    assert read(BY_FORMAT["llama-speculative"][0]).runs[0].speculative


def test_a_draft_line_marks_speculative_decoding():
    draft = "draft acceptance rate = 0.80000 (  80 accepted /  100 generated)\n"
    assert read(request(1).replace("slot      release", f"{draft}slot      release")).runs[0].speculative


@pytest.mark.parametrize(
    "text", [observer() + summary(), summary() + "text\n" + observer(), observer(), summary()]
)
def test_executorch_json_and_summary_are_one_run(text):
    (run,) = read(text).runs
    assert (run.prefill_tps, run.decode_tps, run.load_ms, run.ttft_ms) == (200, 30, 700, 100)


def test_equal_counts_do_not_make_two_executorch_runs_one():
    assert [run.decode_tps for run in read(observer() + summary(decode_ms=3000)).runs] == [30, 20]


def test_a_header_holds_until_the_next():
    runs = read(header() + timings() * 2 + header(offloaded=0, name="Other-8B") + timings()).runs
    on_gpu = ("Meta-Llama-3-8B", "Q4_K_M", "NVIDIA GeForce RTX 4090", "cuda")
    said = [(run.setup.model, run.setup.quant, run.setup.device, run.setup.backend) for run in runs]
    assert said == [on_gpu, on_gpu, ("Other-8B", "Q4_K_M", None, "cpu")]
    assert (runs[0].build, runs[0].setup.origins.device) == ("6100", "log")


def test_a_header_with_no_run_is_described():
    (warning,) = read(header()).warnings
    assert "Meta-Llama-3-8B, 8.03 B parameters, Q4_K_M, on NVIDIA GeForce RTX 4090" in warning.message


def test_a_gpu_that_llama_bench_lists_need_not_have_run():
    (run,) = read(json.dumps(BENCH_ROW | {"n_gpu_layers": 0})).runs
    assert (run.setup.backend, run.setup.device) == ("cpu", "AMD Ryzen 9 7950X")


def test_a_directive_outranks_the_log_for_the_runs_after_it():
    directive = '# roofwatch: device="RTX 3090" label=after at=2026-03-01\n'
    before, after = read(header() + timings() + directive + timings()).runs
    assert (before.setup.origins.device, before.label) == ("log", None)
    assert (after.setup.device, after.setup.origins.device, after.label) == ("RTX 3090", "directive", "after")
    assert after.at == datetime(2026, 3, 1, tzinfo=UTC)


def test_a_prompt_and_a_file_name_are_guesses():
    setup = (
        read("OP595DL1:/data/local/tmp $ ./run\n" + observer(), name="llama-3.2-1b-16a4w.log").runs[0].setup
    )
    assert (setup.device, setup.model, setup.quant) == ("OP595DL1", "llama-3.2-1b", "16a4w")
    assert {setup.origins.device, setup.origins.model, setup.origins.quant} == {"guess"}
