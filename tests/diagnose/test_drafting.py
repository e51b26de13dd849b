"""Logs of speculative decoding. Those not read from a file are constructed, in the formats of each runtime's source."""

import pytest

from estimator import estimate
from roofwatch import check
from tests.ingest.served import (
    RULE,
    SGLANG_BLOCK,
    block,
    engine,
    saved,
    sglang_decode,
    vllm_drafts,
    vllm_stats,
)
from tests.logs import ROOT, drafting, read, request

ON_A_4090 = "# roofwatch: model=Llama-3-8B quant=Q4_K_M device=rtx-4090\n"
ON_AN_H100 = "# roofwatch: model=Qwen3-8B quant=BF16 device=H100-SXM\n"
WITH_MTP = "llama-server -m Llama-3-8B-Q4_K_M.gguf --spec-type draft-mtp\n"
PLAIN = estimate("Llama-3-8B", "Q4_K_M", "RTX 4090")
SERVER = estimate("Qwen3-8B", "BF16", "H100 SXM", runtime="vllm").decode


def checked(accepted, decode_tps, draft_tokens=3, before=WITH_MTP):
    return check(
        ON_A_4090 + before + drafting(accepted, PLAIN.prefill.expected_tps, decode_tps, draft_tokens)
    )


def found(report):
    return {finding.rule: finding for finding in report.findings}


def vllm_log(tps, length):
    start = engine().replace(
        "config=None", "config=SpeculativeConfig(method='mtp', model='a/b', num_spec_tokens=3)"
    )
    lines = vllm_stats(*[(0, tps, 1, 0, 0.1)] * 3).splitlines(keepends=True)
    return ON_AN_H100 + start + "".join(line + vllm_drafts(tps, length) for line in lines)


def real(name):
    return (ROOT / "tests/fixtures/drafts" / name).read_text(encoding="utf-8")


def test_real_logs_give_their_length_and_acceptance():
    (run,), intervals = read(real("llama-server.log")).runs, read(real("sglang.log")).intervals
    assert (run.accept_length, run.draft_acceptance, run.drafted_share) == (2.95, 82 / 84, None)
    assert [(one.accept_length, one.draft_acceptance) for one in intervals] == [(3.55, 0.51), (4.42, 0.69)]


def test_a_real_run_with_nearly_all_accepted_should_draft_more():
    report = check(real("llama-server.log"), model="Qwen3.8-27B", quant="Q4_K_M", device="2x RTX 3090")
    assert "would be best (`--spec-draft-n-max`)" in found(report)["drafting-gain"].message


def test_a_run_above_the_plain_ceiling_is_judged_by_its_verifications():
    report = checked(90, 1.5 * PLAIN.decode.ceiling_tps)
    assert report.verdict.status == "normal"
    assert report.runs[0].decode.ceiling_tps == pytest.approx(3.7 * PLAIN.decode.ceiling_tps, rel=0.05)
    message = found(report)["drafting-gain"].message
    assert message.startswith("Drafting pays: a pass gives 3.70 tokens, with 90% accepted")
    assert "would be best (`--spec-draft-n-max`)" in message


def test_without_a_length_such_a_run_is_still_not_judged():
    report = checked(90, 1.5 * PLAIN.decode.ceiling_tps, draft_tokens=None)
    assert not report.findings
    assert "gives no mean length" in report.to_markdown()


def test_verifications_cannot_beat_the_ceiling():
    assert found(checked(50, 3 * PLAIN.decode.ceiling_tps)).keys() == {"above-ceiling"}


def test_good_drafts_do_not_hide_a_slow_run():
    tps = 0.8 * PLAIN.decode.expected_tps
    assert not check(ON_A_4090 + request(1, PLAIN.prefill.expected_tps, tps)).findings
    assert found(checked(95, tps)).keys() == {"decode-below-roofline"}


def test_poor_drafts_are_an_alarm_though_the_verifications_are_as_expected():
    drafted = estimate("Llama-3-8B", "Q4_K_M", "RTX 4090", draft="mtp", draft_tokens=8, acceptance=0.01)
    report = checked(1, min(drafted.decode.expected_tps, 0.95 * PLAIN.decode.alarm_tps), draft_tokens=8)
    assert (report.verdict.status, found(report).keys()) == ("slow", {"poor-drafting"})
    assert "turn it off (omit `--spec-type`" in report.findings[0].next_step


def test_passes_that_found_no_n_gram_count_too():
    """One draft of 50 tokens had 40 accepted. The other 359 passes gave one token each."""
    line = (
        "draft acceptance = 0.80000 (   40 accepted /    50 generated), mean len = 41.00\nslot      release"
    )
    text = request(1, PLAIN.prefill.expected_tps, PLAIN.decode.expected_tps, reply=401)
    report = check(ON_A_4090 + text.replace("slot      release", line))
    assert report.verdict.status == "normal"
    assert "a pass gives 1.11 tokens" in found(report)["drafting-gain"].message


@pytest.mark.parametrize(
    ("before", "method"),
    [
        (WITH_MTP, "draft-mtp"),
        ("common_speculative_init_result: creating MTP draft context\n", "draft-mtp"),
        (WITH_MTP + "spec: adding speculative implementation 'ngram-mod'\n", "draft-mtp,ngram-mod"),
        ("srv load_model: loading draft model 'a.gguf'\n", None),
    ],
)
def test_llama_cpp_names_its_drafter(before, method):
    (run,) = read(before + drafting(60)).runs
    assert (run.draft_method, run.accept_length, run.draft_acceptance, run.drafted_share) == (
        method,
        2.8,
        0.6,
        None,
    )


def test_each_of_vllms_intervals_takes_the_drafts_that_follow_it():
    log = read(vllm_log(280, 2.8) + vllm_stats((0, 100, 1, 0, 0.1)))
    figures = [(one.accept_length, one.draft_acceptance, one.drafted_share) for one in log.intervals]
    assert figures == [(2.8, 0.6, None)] * 3 + [(None, None, None)]
    assert log.intervals[0].draft_method == "mtp"


@pytest.mark.parametrize(
    ("printed", "acceptance"), [(", accept rate: 0.69", 0.69), (", accept rate: 0.74", None), ("", None)]
)
def test_sglangs_rate_counts_only_if_it_gives_a_whole_draft(printed, acceptance):
    (interval,) = read(sglang_decode(140).replace("cuda", f"accept len: 4.42{printed}, cuda")).intervals
    assert (interval.accept_length, interval.draft_acceptance) == (4.42, acceptance)


def test_load_tests_keep_their_drafts():
    printed = block().replace(RULE, f"Acceptance rate (%):    60.00\nAcceptance length:    2.80\n{RULE}")
    texts = (
        printed,
        saved(spec_decode_acceptance_rate=60.0, spec_decode_acceptance_length=2.8),
        SGLANG_BLOCK,
    )
    loads = [read(text).loads[0] for text in texts]
    assert [(one.accept_length, one.draft_acceptance) for one in loads] == [
        (2.8, 0.6),
        (2.8, 0.6),
        (2.9, None),
    ]


def test_a_server_is_judged_by_its_verifications():
    report = check(vllm_log(1.3 * SERVER.ceiling_tps, 3.4))
    assert report.verdict.status == "normal"
    assert "`num_speculative_tokens`" in found(report)["drafting-gain"].message
    assert found(check(vllm_log(0.3 * SERVER.expected_tps, 3.4))).keys() == {"throughput-below-roofline"}


def test_a_server_whose_drafts_fail_is_flagged():
    plain = estimate("Qwen3-8B", "BF16", "H100 SXM", runtime="vllm", concurrency=1).load
    report = check(vllm_log(0.9 * plain.alarm_tps, 1.06))
    assert (report.verdict.status, found(report).keys()) == ("slow", {"poor-drafting"})
