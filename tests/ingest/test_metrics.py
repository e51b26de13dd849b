"""Prometheus metrics. llama.cpp's fixture is a real capture; the rest is constructed from the servers' metric names."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.machines import TIME, WATCH
from tests.logs import ROOT, read

CAPTURE = (ROOT / "tests/fixtures/llama-server-metrics.txt").read_text()
ON_AN_H100 = ("--device", "H100 SXM")


def llama(generated, seconds, **more):
    figures = {"tokens_predicted_total": generated, "tokens_predicted_seconds_total": seconds}
    figures |= {
        "prompt_tokens_total": 0,
        "n_busy_slots_per_decode": 1,
        "predicted_tokens_seconds": 999,
    } | more
    return "".join(
        f"# TYPE llamacpp:{name} gauge\nllamacpp:{name} {value}\n" for name, value in figures.items()
    )


def vllm(seconds, batch=8, user_tps=120, name="Qwen/Qwen3-8B", engine=0, **more):
    """After so many seconds of one batch."""
    figures = {
        "generation_tokens_total": seconds * batch * user_tps,
        "inter_token_latency_seconds_sum": seconds * batch,
        "num_requests_running": batch,
        "num_requests_waiting": 2,
        "kv_cache_usage_perc": 0.05,
        "prompt_tokens_total": 0,
    } | more
    pool = f'vllm:cache_config_info{{block_size="16",engine="{engine}",num_gpu_blocks="20000"}} 1.0\n'
    labels = f'{{engine="{engine}",model_name="{name}"}}'
    return "".join(f"vllm:{key}{labels} {float(value)}\n" for key, value in figures.items()) + pool


def polled(*scrapes, every_s=10):
    times = (
        f"{TIME}2026-05-01T12:{number * every_s // 60:02}:{number * every_s % 60:02}Z\n"
        for number in range(99)
    )
    return read(
        f'{WATCH}{{"source":"s"}}\n' + "".join(map("".join, zip(times, scrapes, strict=False)))
    ).intervals


def test_a_real_scrape_gives_the_means_since_the_start():
    log = read(CAPTURE)
    (interval,) = log.intervals
    # Its log has 153.2 over the two requests, each without its first token.
    assert interval.decode_tps == 153.201
    assert (interval.output_tps, interval.batch, interval.cache_hit_share) == (None, 1, pytest.approx(7 / 17))
    assert (log.runs, log.warnings) == ([], [])


def test_pasted_metrics_are_judged(checked):
    flags = ("--model", "Llama-3-8B", "--quant", "Q4_K_M", "--device", "rtx-4090", "--json")
    verdicts = [
        checked(llama(10_000, 10_000 / tps, n_tokens_max=900), *flags).json["verdict"] for tps in (140, 12)
    ]
    assert [verdict["status"] for verdict in verdicts] == ["normal", "slow"]


def test_a_long_context_that_only_one_request_had_is_no_reason_for_doubt(checked):
    flags = ("--model", "Llama-3.1-8B", "--quant", "Q4_K_M", "--device", "rtx-4090", "--json")
    assert checked(llama(10_000, 70, n_tokens_max=100_000), *flags).json["verdict"]["status"] == "normal"


def test_one_scrape_of_vllm_does_not_show_its_batch_and_two_do(checked):
    assert "do not show in what batch" in checked(vllm(100), *ON_AN_H100).out
    assert checked(vllm(100) + vllm(110), *ON_AN_H100, "--json").json["verdict"]["status"] == "normal"


def test_vllms_rates_and_state():
    first = {
        "prefix_cache_hits_total": 0,
        "time_to_first_token_seconds_sum": 0,
        "time_to_first_token_seconds_count": 0,
    }
    then = dict(zip(first, (3000, 0.4, 4), strict=True)) | {"prompt_tokens_total": 4000}
    drafts = {f"spec_decode_num_{name}_total": 0 for name in ("drafts", "draft_tokens", "accepted_tokens")}
    (one,) = polled(
        vllm(0, **first, **drafts), vllm(10, **then, **dict(zip(drafts, (3200, 9600, 6400), strict=True)))
    )
    assert (one.output_tps, one.prompt_tps, one.decode_tps) == (960, 100, pytest.approx(9596 / 80))
    assert (one.batch, one.context_tokens, one.waiting, one.ttft_ms, one.cache_hit_share) == (
        8,
        2000,
        2,
        100,
        0.75,
    )
    assert (one.accept_length, one.draft_acceptance) == (3, pytest.approx(2 / 3))
    assert (one.setup.model, one.setup.runtime, one.steady) == ("Qwen3-8B", "vllm", False)


def test_each_engine_is_a_replica():
    intervals = polled(*(vllm(seconds) + vllm(seconds, batch=2, engine=1) for seconds in (0, 10)))
    assert [(one.replica, one.output_tps) for one in intervals] == [(0, 960), (1, 240)]


def test_sglang_counts_a_tensor_split_once():
    def scrape(seconds):
        shared = {
            "inter_token_latency_seconds_sum": 4 * seconds,
            "inter_token_latency_seconds_count": 200 * seconds,
        }
        ranks = [f'sglang:num_running_reqs{{model_name="m",tp_rank="{rank}"}} 4\n' for rank in range(2)]
        used = 'sglang:num_used_tokens{model_name="m",tp_rank="0"} 8000\n'
        return "".join(
            [*(f'sglang:{name}{{model_name="m"}} {value}\n' for name, value in shared.items()), *ranks, used]
        )

    (one,) = polled(scrape(0), scrape(10))
    assert (one.running, one.decode_tps, one.context_tokens) == (4, 50, 2000)


def test_a_restart_has_no_rates_even_if_its_counters_have_overtaken():
    scrapes = (
        f"process_start_time_seconds {start}\n{llama(count, count / 40)}"
        for start, count in ((1, 50), (2, 400), (2, 800))
    )
    assert [one.output_tps for one in polled(*scrapes)] == [None, 40]


def test_a_long_prompt_of_llama_cpp_counts_when_its_request_ends():
    def scrape(generated, computed, running):
        figures = {"prompt_tokens_total": computed, "prompt_tokens_cached_total": 9000 * bool(computed)}
        return llama(generated, generated / 10, n_tokens_max=20_000, requests_processing=running, **figures)

    intervals = polled(scrape(0, 0, 0), scrape(0, 500, 1), scrape(0, 1000, 1), scrape(100, 1000, 0))
    assert [(one.cache_hit_share, one.context_tokens) for one in intervals] == [(None, None)] * 2 + [
        (0.9, 10_050)
    ]


@given(st.lists(st.integers(0, 10**6), min_size=2, max_size=8))
def test_no_rate_is_negative_and_only_a_fall_has_none(counts):
    rates = [one.output_tps for one in polled(*(llama(count, count / 40) for count in counts))]
    assert rates == [(b - a) / 10 if b >= a else None for a, b in itertools.pairwise(counts)]


@given(st.integers(0, 600), st.integers(0, 30), st.text(max_size=6))
def test_damage_raises_nothing(start, length, other):
    text = vllm(0) + vllm(10)
    assert len(read(text[:start] + other + text[start + length :]).intervals) <= 4


def test_llama_cpps_own_rate_counts_only_where_its_counters_leave_room_for_it():
    def speed(before, after, rate, prompts=0):
        more = {"prompt_tokens_cached_total": 0, "n_tokens_max": 300}
        later = more | {"predicted_tokens_seconds": rate, "prompt_tokens_total": prompts}
        return polled(llama(*before, **more), llama(*after, **later))[0].decode_tps

    assert speed((100, 2), (190, 3.2), 50, prompts=120) == 50  # thirty replies of three tokens
    assert speed((100, 2), (201, 4), 0, prompts=10) == speed((100, 2), (201, 4), 999, prompts=10) == 50
    # Six digits say only that it made about 200 tokens in about 4 s.
    assert speed(("1.23456e+07", 246912), ("1.23458e+07", 246916), 43.5) == 43.5
    assert speed(("1.23456e+07", 246912), ("1.23458e+07", 246916), 0) is None


def test_the_shares_and_means_of_data_parallel_ranks_are_not_added_up():
    figures = {"num_running_reqs": 3, "token_usage": 0.6, "spec_accept_length": 2.5, "spec_accept_rate": 0.5}
    text = "".join(
        f'sglang:{name}{{dp_rank="{rank}"}} {value}\n' for name, value in figures.items() for rank in (0, 1)
    )
    text += "sglang:inter_token_latency_seconds_sum 4\nsglang:inter_token_latency_seconds_count 200\n"
    (one,) = read(text).intervals
    assert (one.running, one.kv_cache_share, one.accept_length, one.draft_acceptance) == (6, 0.6, 2.5, 0.5)


def test_figures_too_large_to_add_up_raise_nothing():
    text = "".join(f'vllm:prompt_tokens_total{{source="{source}"}} 1e308\n' for source in "ab")
    assert read(text).intervals == []
