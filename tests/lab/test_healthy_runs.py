import pytest

from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace

HEAD = "model,quant,device,machine,phase,tokens,tokens_per_second\n"


@pytest.fixture
def table(tmp_path):
    def write(name, *rates, machine="bench-1", model="Llama-3.1-8B"):
        path = tmp_path / name
        path.write_text(
            HEAD + "".join(f"{model},Q4_K_M,rtx-4090,{machine},decode,128,{tps}\n" for tps in rates)
        )
        return path

    return write


@pytest.fixture
def mark(roofwatch, table):
    def ingest_and_mark(*rates, **identity):
        roofwatch("ingest", table("good.csv", *rates, **identity))
        return roofwatch("healthy", "good.csv")

    return ingest_and_mark


@pytest.fixture
def judged(roofwatch, table):
    def check(tps, **identity):
        answer = roofwatch("check", table("new.csv", tps, **identity), "--json").json
        return answer["runs"][0]["decode"], [finding["message"] for finding in answer["findings"]]

    return check


def width(prediction):
    return prediction["expected_high_tps"] / prediction["expected_low_tps"]


def test_a_mark_tightens_the_prediction_and_flags_a_smaller_slowdown_until_it_is_removed(
    roofwatch, mark, judged
):
    before, findings = judged(100)
    assert not findings
    assert "bench-1" in mark(129, 130, 131).out
    after, findings = judged(100)
    assert after["expected_tps"] == pytest.approx(130, rel=1e-3)
    assert width(after) < width(before)
    assert after["ceiling_tps"] == before["ceiling_tps"]
    assert "this machine's healthy runs" in findings[0]
    assert not judged(124)[1]
    assert "No run is marked" in roofwatch("healthy", "good.csv", "--forget").out
    assert judged(100) == (before, [])


def test_a_mark_tells_less_of_another_model_and_nothing_of_another_machine(mark, judged):
    cases = ({"model": "Qwen3-8B"}, {"machine": "bench-2"}, {"machine": ""})
    before = [judged(120, **case)[0] for case in cases]
    share = 110 / judged(120)[0]["expected_tps"]
    mark(110)
    other_model, *other_machines = (judged(120, **case)[0] for case in cases)
    assert share < other_model["expected_tps"] / before[0]["expected_tps"] < 1
    assert other_machines == before[1:]


def test_stored_runs_are_judged_again_and_later_slow_runs_never_move_the_mark(
    roofwatch, table, mark, judged, store_path
):
    roofwatch("ingest", table("slow.csv", *range(95, 105)))
    mark(130)
    roofwatch("ingest", table("slower.csv", *range(85, 95)))
    assert judged(100)[0]["expected_tps"] == pytest.approx(130, rel=1e-3)
    assert Workspace.of(Store(store_path)).value("SELECT count(*) FROM runs WHERE decode_flagged") == 20


def test_a_slow_machine_can_be_marked_with_a_warning_and_anything_slower_is_still_flagged(mark, judged):
    assert judged(60)[1]
    assert "1 run flagged as too slow" in mark(60).out
    assert not judged(59)[1]
    assert judged(54)[1]


def test_an_estimate_for_that_machine_says_what_it_rests_on(roofwatch, mark):
    mark(130)
    flags = ("estimate", "--model", "Llama-3.1-8B", "--quant", "Q4_K_M", "--device", "4090", "--json")
    own, any_ = (roofwatch(*flags, *more).json["decode"] for more in (["--machine", "Bench-1"], []))
    assert own["expected_tps"] == pytest.approx(130, rel=0.03)
    assert ["marked as healthy" in " ".join(each["assumptions"]) for each in (own, any_)] == [True, False]


def test_what_cannot_be_marked_is_refused_with_the_reason(roofwatch, mark):
    refusal = mark(130, model="Mystery")
    assert refusal.status == 2
    assert "needs a model" in refusal.err
    assert roofwatch("healthy", "nothing").status == roofwatch("healthy", "good.csv", "--forget").status == 2


@pytest.mark.slow
def test_a_mark_follows_a_correction_an_alias_an_exclusion_and_a_deletion(roofwatch, mark, judged):
    unmarked = judged(100)
    mark(129, 130, 131)
    marked = judged(100)
    roofwatch("edit", "good.csv", "--machine", "bench-2")
    assert judged(100) == unmarked
    assert judged(100, machine="bench-2")[0] == marked[0]
    roofwatch("edit", "good.csv", "--machine", "bench-1", "--model", "in-house")
    assert judged(100) == unmarked
    roofwatch("alias", "model", "in-house", "Llama-3.1-8B")
    assert judged(100)[0] == marked[0]
    roofwatch("edit", "good.csv", "--exclude")
    assert judged(100) == unmarked
    roofwatch("edit", "good.csv", "--include")
    assert judged(100)[0] == marked[0]
    roofwatch("delete", "good.csv", "--yes")
    assert judged(100) == unmarked


def test_what_a_marked_log_gains_later_stays_unmarked_through_a_correction(roofwatch, table, mark, judged):
    mark(129, 130, 131)
    assert roofwatch("ingest", table("good.csv", 129, 130, 131, *[100] * 5), "--json").json["runs"] == 5
    roofwatch("edit", "good.csv", "--label", "nightly")
    assert judged(100)[0]["expected_tps"] == pytest.approx(130, rel=1e-3)
