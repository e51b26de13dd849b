"""A device that is known only by its family can be slow, and gets no all-clear."""

from estimator import estimate
from tests.histories import rows, table
from tests.logs import timings

UNKNOWN = "NVIDIA GeForce RTX 4090 Ti"
MODEL = ("--model=Llama-3-8B", "--quant=Q4_K_M")
GATE = ("--fail-on=warning", "--json")
HEALTHY = timings(prefill_tps=10_000, decode_tps=145)


def test_a_healthy_speed_is_roughly_judged_and_does_not_pass_a_gate(checked):
    outcome = checked(HEALTHY, *MODEL, f"--device={UNKNOWN}", *GATE)
    verdict = outcome.json["verdict"]
    assert (outcome.status, verdict["status"], outcome.json["findings"]) == (2, "not-judged", [])
    assert outcome.json["runs"][0]["decode"]["expected_tps"] > 0
    assert "rough prediction from its family" in " ".join(verdict["assumes"])
    assert "RTX 4090" in outcome.err


def test_a_slow_run_is_flagged_with_the_caveat(checked):
    outcome = checked(timings(200, 8), *MODEL, f"--device={UNKNOWN}", *GATE)
    assert (outcome.status, outcome.json["verdict"]["status"]) == (1, "slow")
    assert "rough prediction from its family" in " ".join(outcome.json["verdict"]["assumes"])


def test_among_known_devices_it_leaves_the_report_partly_judged(roofwatch, tmp_path):
    own = (
        rows([estimate("Llama-3-8B", "Q4_K_M", device).decode.expected_tps], device=device, quant="Q4_K_M")
        for device in (UNKNOWN, "RTX 4090", "RTX 3090")
    )
    outcome = roofwatch("check", table(tmp_path / "runs.csv", *own), *GATE)
    assert outcome.status == 2
    assert "judged only by its family" in outcome.json["verdict"]["headline"]


def test_naming_a_known_device_for_it_is_no_conflict(checked):
    log = f"  Device 0: {UNKNOWN}, compute capability 8.9, VMM: yes\n{HEALTHY}"
    assert checked(log, *MODEL, *GATE).status == 2
    assert checked(log, *MODEL, "--device=RTX 4090", *GATE).status == 0


def test_a_run_marked_as_healthy_lets_it_pass(roofwatch, tmp_path):
    log = tmp_path / "run.log"
    log.write_text(
        f"# roofwatch: model=Llama-3-8B quant=Q4_K_M device='{UNKNOWN}'\n{HEALTHY}", encoding="utf-8"
    )
    roofwatch("ingest", log)
    assert roofwatch("check", log, *GATE).status == 2
    roofwatch("healthy", "run.log")
    assert roofwatch("check", log, *GATE).status == 0
