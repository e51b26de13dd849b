"""Where a verdict or a rule is about to tip. The logs are constructed."""

import pytest

from tests.diagnose.kernels.timed import found, sweep
from tests.diagnose.test_check_gate import DECODE_TPS, HEALTHY, NAMED, PREFILL_TPS
from tests.diagnose.test_one_verdict import OTHER_CARD
from tests.diagnose.test_run_rules import requests
from tests.logs import diagnosed, header, timings


def rules(text):
    return {finding.rule for finding in diagnosed(text)}


def before_and_after(before_tps, after_tps):
    return f"Before:\n{timings(PREFILL_TPS, before_tps)}After:\n{timings(PREFILL_TPS, after_tps)}"


@pytest.mark.parametrize(("named", "status"), [(1, "not-judged"), (2, "normal")])
def test_a_log_is_normal_only_if_more_than_half_was_judged(checked, named, status):
    outcome = checked(HEALTHY + NAMED + HEALTHY * named, "--json", "--fail-on=warning")
    assert (outcome.status, outcome.json["verdict"]["status"]) == (2, status)


@pytest.mark.parametrize(
    ("rates", "status", "label"), [((100, 50), 1, "Slow"), ((50, 100), 2, "Compared")], ids=["loss", "gain"]
)
def test_a_reporters_own_comparison_is_called_slow_only_for_a_loss(checked, rates, status, label):
    outcome = checked(before_and_after(*rates), "--json", "--fail-on=warning")
    verdict = outcome.json["verdict"]
    assert (outcome.status, verdict["label"].partition(" (")[0]) == (status, label)
    assert verdict["headline"].startswith("Decode goes from")
    assert verdict["headline"].endswith("while prefill is unchanged.")


def test_a_reporters_gain_hides_no_slow_run(checked):
    verdict = checked(NAMED + before_and_after(15, 30), "--json").json["verdict"]
    assert (verdict["status"], "Decode runs at" in verdict["headline"]) == ("slow", True)


def test_a_reporters_gain_hides_no_loss_on_another_card(checked):
    loss = OTHER_CARD + timings(4500, 140) + timings(4500, 90)
    outcome = checked(
        loss + NAMED + before_and_after(0.9 * DECODE_TPS, DECODE_TPS), "--json", "--fail-on=warning"
    )
    changes = [one["severity"] for one in outcome.json["findings"] if one["rule"] == "changed-within-log"]
    assert (outcome.status, sorted(changes)) == (1, ["info", "warning"])


@pytest.mark.parametrize(("rates", "fires"), [([150, 80, 80, 80], True), ([80, 80, 80, 150], False)])
def test_one_good_run_shows_a_change_only_before_the_bad_ones(rates, fires):
    assert ("changed-within-log" in rules(requests(rates))) == fires


@pytest.mark.parametrize(("threads", "fires"), [(2, True), (1, False)])
def test_two_threads_are_too_many_for_one_cpu(threads, fires):
    log = header(offloaded=0, threads=threads).replace("/ 16 |", "/ 1 |") + timings(10, 2)
    assert ("too-many-threads" in rules(log)) == fires


@pytest.mark.parametrize(("fixed", "fires"), [({}, True), ({"K": 4096}, False)], ids=["square", "rows only"])
def test_a_flat_matmul_is_overhead_only_if_its_weights_grow(fixed, fires):
    assert bool(found("overhead-bound", sweep("a", (4, 4, 4), "gemm", "M", fixed))) == fires
