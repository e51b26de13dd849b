"""Speculative decoding: arithmetic done by hand, and what must hold of any draft."""

import csv
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.drafting_gain import PAIRS, estimated
from estimator import estimate
from estimator.speculation import accepted_tokens, method_named, position_rate
from tests.estimator.test_ceiling import devices, llama, models

shares = st.floats(0, 1)
lengths = st.integers(1, 64)
drafters = st.sampled_from(["mtp", "ngram", "Qwen3-0.6B"])


def test_two_tokens_at_a_half_each_give_three_quarters():
    assert position_rate(0.75 / 2, 2) == pytest.approx(0.5)
    assert accepted_tokens(0.5, 3) == 0.5 + 0.25 + 0.125


@given(shares, lengths)
def test_the_rate_of_each_position_gives_back_the_acceptance(acceptance, tokens):
    rate = position_rate(acceptance, tokens)
    assert sum(rate**place for place in range(1, tokens + 1)) == pytest.approx(acceptance * tokens, abs=1e-4)


def test_a_verification_reads_the_weights_and_the_cache_once_and_computes_every_token():
    plain = llama(depth=30_000).decode
    drafted = llama(depth=30_000, draft="ngram", draft_tokens=4, acceptance=0.5).decode
    assert drafted.flops == pytest.approx(5 * plain.flops)
    assert drafted.bytes == pytest.approx(plain.bytes, rel=0.01)
    assert drafted.ceiling_tps == pytest.approx(3 * plain.ceiling_tps, rel=0.01)


@given(models, devices, drafters, lengths, shares, st.integers(1, 64))
def test_no_draft_gains_more_than_its_mean_length(model, device, draft, tokens, acceptance, sequences):
    plain = estimate(model, "Q4_K_M", device, sequences=sequences)
    drafted = estimate(
        model, "Q4_K_M", device, sequences=sequences, draft=draft, draft_tokens=tokens, acceptance=acceptance
    )
    decode, length = drafted.decode, 1 + acceptance * tokens
    assert decode.ceiling_tps <= length * plain.decode.ceiling_tps * (1 + 1e-9)
    assert 0 < decode.alarm_tps <= decode.expected_low_tps <= decode.expected_tps
    assert decode.expected_tps <= decode.expected_high_tps <= decode.ceiling_tps
    assert drafted.payoff.gain_low < drafted.payoff.gain <= drafted.payoff.gain_high <= length
    assert drafted.memory.total_gb == pytest.approx(plain.memory.total_gb + drafted.memory.draft_gb)


@given(drafters, shares, shares)
def test_more_acceptance_never_asks_for_a_shorter_draft(draft, one, other):
    worse, better = (llama(draft=draft, acceptance=share).payoff for share in sorted((one, other)))
    assert worse.gain <= better.gain
    assert worse.best_tokens <= better.best_tokens


def test_a_mixture_gains_less_as_a_draft_reads_more_experts():
    dense, mixture = (
        estimate(name, "Q8_0", "EPYC 9654", draft="ngram", acceptance=0.8).payoff.gain
        for name in ("Qwen3-32B", "Qwen3-30B-A3B")
    )
    assert mixture < dense


def test_a_draft_model_takes_memory_and_can_overflow_the_card():
    alone = estimate("Qwen3-8B", "Q4_K_M", "RTX 4090", depth=16_000).memory
    plain = estimate("Qwen3-32B", "Q4_K_M", "RTX 4090", depth=16_000)
    drafted = estimate("Qwen3-32B", "Q4_K_M", "RTX 4090", depth=16_000, draft="Qwen3-8B", acceptance=0.8)
    assert drafted.memory.draft_gb == pytest.approx(alone.weights_gb + alone.kv_cache_gb)
    assert (plain.can_run, drafted.can_run) == (True, False)


def test_a_draft_model_needs_the_same_vocabulary():
    assert llama(draft="Llama-3.2-1B", acceptance=0.5).warnings == ()
    assert "same tokenizer" in llama(draft="Qwen3-0.6B", acceptance=0.5).warnings[0]


def test_a_full_server_gains_less_than_one_client():
    one, many = (
        estimate("Qwen3-32B", "FP8", "H200", concurrency=clients, draft="mtp", acceptance=0.7)
        for clients in (1, 256)
    )
    assert many.payoff.gain < one.payoff.gain
    assert one.load.expected_tps > estimate("Qwen3-32B", "FP8", "H200", concurrency=1).load.expected_tps


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((name, "mtp") for name in ("draft-mtp", "deepseek_mtp", "NEXTN", "EAGLE3")),
        *((name, "ngram") for name in ("ngram-map-k4v", "NGRAM")),
        *((name, None) for name in ("draft-simple", "ngram-mod,draft-mtp", "Qwen3-0.6B", "")),
    ],
)
def test_each_runtimes_word_for_a_drafter(name, method):
    assert method_named(name) == method


def test_published_gains_are_predicted_and_none_beats_the_ceiling():
    with PAIRS.open(encoding="utf-8") as file:
        pairs = [(pair, estimated(pair)) for pair in csv.DictReader(file)]
    errors = [
        abs(one.payoff.gain * float(pair["plain_tps"]) / float(pair["drafted_tps"]) - 1)
        for pair, one in pairs
    ]
    assert statistics.median(errors) < 0.2
    assert all(float(pair["drafted_tps"]) < one.decode.ceiling_tps for pair, one in pairs)
