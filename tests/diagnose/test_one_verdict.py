"""The verdict says no more than is known, and is the same in every medium. The logs are constructed."""

import html

import pytest

from ingest.store.database import Store
from roofwatch.diagnose.runs.detail import run_detail
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import StoredMeasurements, diagnosis_of
from roofwatch.present.overview import finding_blocks
from roofwatch.present.run import run_document
from roofwatch.wording import figure
from tests.diagnose.test_check_gate import DECODE_TPS, EXPECTED, HEALTHY, LOW, NAMED, ON_H100, PREFILL_TPS
from tests.ingest.served import block, vllm_stats
from tests.logs import header, timings

OTHER_CARD = NAMED.replace("4090", "3090")
CEILING_TPS = EXPECTED.decode.ceiling_tps
DRAFT = "common_init_result: loading draft model 'draft.gguf'\n"
# A log, its status, and how its first line starts.
CASES = {
    "normal": (NAMED + HEALTHY, "normal", "Normal (1 of 1 run judged): Prefill and decode are as fast"),
    "low": (NAMED + LOW, "low", "Below the usual range (1 of 1 run judged): Decode is 10% below"),
    "just in range": (
        NAMED + timings(PREFILL_TPS, 1.01 * EXPECTED.decode.expected_low_tps),
        "normal",
        "Normal",
    ),
    "a third is low": (NAMED + HEALTHY + LOW + HEALTHY, "low", "Below the usual range (3 of 3 runs"),
    "one in twelve is low": (NAMED + HEALTHY * 6 + LOW + HEALTHY * 5, "normal", "Normal"),
    "slow": (NAMED + timings(PREFILL_TPS, 20), "slow", "Slow (1 of 1 run judged): Decode runs at 20.0"),
    "one phase": (
        NAMED + timings(300, DECODE_TPS, prompt=4),
        "normal",
        "Partly judged: Prefill was not judged. Otherwise, decode is as fast",
    ),
    "half unnamed": (HEALTHY + NAMED + HEALTHY, "not-judged", "Not judged (1 of 2 runs): Which model"),
    "above the ceiling": (NAMED + timings(PREFILL_TPS, 2 * CEILING_TPS), "not-judged", "Not judged (1 run)"),
    "too fast on one card and slow on another": (
        NAMED + timings(PREFILL_TPS, 2 * CEILING_TPS) + OTHER_CARD + timings(4000, 20),
        "slow",
        "Slow",
    ),
    "misnamed, and so slow": (
        NAMED.replace("Llama-3-8B", "Llama-3.2-1B") + header() + HEALTHY,
        "not-judged",
        "Not judged (1 run): The model is given as",
    ),
    "a healthy server": (ON_H100 + block(8, 7.5), "normal", "Normal (1 of 1 load test judged): The server"),
    "a low server": (ON_H100 + block(8, 15), "low", "Below the usual range (1 of 1 load test judged): Thr"),
    "a failed request": (
        ON_H100 + block(8, 7.5, failed=1),
        "not-judged",
        "Not judged (1 load test): 1 of 161 requests",
    ),
    "a server above its ceiling": (
        ON_H100 + vllm_stats(*[(0, 300, 1, 0, 0.2)] * 3),
        "not-judged",
        "Not judged (1 server log): The server's decode is 1.",
    ),
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "a.log").write_text(text, encoding="utf-8")
        return tmp_path / "a.log"

    return save


@pytest.mark.parametrize("name", CASES)
def test_the_status_and_the_first_line(roofwatch, saved, name):
    text, status, start = CASES[name]
    verdict = roofwatch("check", saved(text), "--json").json["verdict"]
    assert verdict["status"] == status
    assert f"{verdict['label']}: {verdict['headline']}".startswith(start)


@pytest.mark.parametrize("name", ["low", "one phase"])
def test_every_medium_shows_the_same_verdict(roofwatch, saved, store_path, tmp_path, name):
    log = saved(CASES[name][0])
    verdict = roofwatch("check", log, "--json", "-o", tmp_path / "a.html").json["verdict"]
    label, headline = verdict["label"], verdict["headline"]
    assert " ".join(roofwatch("check", log).out.split()).startswith(f"{label}: {headline}")
    assert f"**{label}:**" in roofwatch("check", log, "--markdown").out
    assert headline in html.unescape((tmp_path / "a.html").read_text(encoding="utf-8"))
    roofwatch("ingest", log)
    workspace = Workspace.of(Store(store_path))
    _, on_overview = finding_blocks(diagnosis_of(workspace))
    assert (on_overview.word, on_overview.title) == (label, headline)
    detail = run_detail(StoredMeasurements(workspace), workspace.value("SELECT id FROM runs"))
    on_run_page = run_document(workspace, detail, Selection()).blocks[0]
    assert (label.startswith(on_run_page.word), on_run_page.title) == (True, headline)


@pytest.mark.parametrize(("best", "status"), [(HEALTHY, "normal"), (LOW, "low")], ids=["normal", "low"])
def test_a_sweep_is_as_low_as_its_winner(roofwatch, saved, best, status):
    loser = timings(PREFILL_TPS, 0.75 * EXPECTED.decode.expected_low_tps)
    log = saved(header(threads=4) + loser + header(threads=8) + best)
    verdict = roofwatch("check", log, "--json").json["verdict"]
    assert verdict["status"] == status
    assert (
        "with the best settings" if status == "normal" else figure(0.9 * EXPECTED.decode.expected_low_tps)
    ) in verdict["headline"]


def test_a_saved_run_beside_a_kernel_benchmark_does_not_count_as_judged(roofwatch, saved):
    rows = "".join(
        f"test_sort ({run})   10.0000   11.0000\n" for run in ("0001_aaaaaaa", "0002_bbbbbbb", "NOW")
    )
    checked = roofwatch(
        "check", saved(f"Name (time in us)   Min   Median\n{'-' * 50}\n{rows}"), "--json"
    ).json
    assert (len(checked["kernels"]), checked["verdict"]["status"]) == (3, "not-judged")


def test_a_speculative_decode_above_the_ceiling_is_said_first(roofwatch, saved):
    text = DRAFT + header() + timings(PREFILL_TPS, 2 * CEILING_TPS)
    verdict = roofwatch("check", saved(text), "--json").json["verdict"]
    assert (verdict["label"], verdict["missing"]) == ("Partly judged", [])
    assert verdict["headline"].startswith("Decode was not judged.")


@pytest.mark.parametrize("run", [HEALTHY, LOW, timings(PREFILL_TPS, 20)], ids=["normal", "low", "slow"])
def test_the_verdict_lists_the_guesses_that_it_depends_on(roofwatch, saved, run):
    log = saved(f"On my 4090, Llama-3-8B Q4_K_M gives:\n{run}")
    assert "the device from “4090”" in " ".join(roofwatch("check", log, "--json").json["verdict"]["assumes"])
    assumed = roofwatch("check", log, "--json", "--device=RTX 4090").json["verdict"]["assumes"]
    assert "the device from" not in " ".join(assumed)
