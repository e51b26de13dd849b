"""`compare --fail-on-regression` over many series and machines. All inputs are constructed."""

import numpy as np
import pytest

from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.comparison import compare
from roofwatch.lab.comparing.sources import stored_source
from tests.histories import around, nightly, rows, table
from tests.ingest.kernels.constructed import NSIGHT
from tests.logs import observer, read, summary

RSS = "RSS after finishing text generation: {} MiB (0 if unsupported)\n"


@pytest.mark.parametrize("throttled_share", [0, 0.03])
@pytest.mark.slow
def test_unchanged_nights_seldom_trip_it_and_one_large_loss_does(
    roofwatch, store_path, tmp_path, throttled_share
):
    random = np.random.default_rng(1)
    rates = 100 * np.exp(0.025 * random.standard_normal((40, 42)))
    rates *= np.where(random.random(rates.shape) < throttled_share, random.uniform(0.75, 0.9, rates.shape), 1)
    rates[0, -1] *= 0.5
    lab = [nightly(own.tolist(), machine=f"rig-{number}") for number, own in enumerate(rates)]
    roofwatch("ingest", table(tmp_path / "lab.csv", *lab))
    workspace = Workspace.of(Store(store_path))
    sides = [stored_source(workspace, f"c{night:03}", {}) for night in range(42)]
    *unchanged, last = (compare(*sides[night : night + 2], lambda: workspace) for night in range(41))
    assert sum(comparison.regressed for comparison in unchanged) <= 3
    assert [row.series.place for row in last.rows if row.judgement.verdict == "slower"] == ["rig-0"]
    doubted = [row for one in unchanged for row in one.rows if row.judgement.interval[1] < 0]
    assert len(doubted) > 10
    assert "one of 40 comparisons" in " ".join(remark for row in doubted for remark in row.remarks)


def test_two_products_with_one_chip_are_compared_as_in_0_1_0(roofwatch, tmp_path):
    base = table(tmp_path / "a.csv", rows(around(20), device="OnePlus 12"))
    new = table(tmp_path / "b.csv", rows(around(15), device="Galaxy S24 Ultra"))
    answer = roofwatch("compare", base, new, "--fail-on-regression", "--json")
    assert answer.status == 1
    assert "machine went from OnePlus 12 to Galaxy S24 Ultra" in answer.json["comparisons"][0]["differences"]


@pytest.mark.slow
def test_machines_with_one_chip_are_compared_apart(roofwatch, tmp_path):
    def side(name, **rates):
        return table(tmp_path / name, *(rows(around(rate), machine=unit) for unit, rate in rates.items()))

    answer = roofwatch(
        "compare", side("a.csv", left=100, right=100), side("b.csv", left=80, right=100), "--json"
    )
    assert [(row["machine"], row["verdict"]) for row in answer.json["comparisons"]] == [
        ("left", "slower"),
        ("right", "same"),
    ]
    sides = side("c.csv", left=100), side("d.csv", right=80)
    assert "--across machine" in roofwatch("compare", *sides, "--fail-on-regression").err
    assert roofwatch("compare", *sides, "--fail-on-regression", "--across", "machine").status == 1
    other_chip = table(tmp_path / "e.csv", rows(around(50), machine="spare", device="T4"))
    assert (
        roofwatch("compare", sides[0], other_chip, "--fail-on-regression", "--across", "device").status == 1
    )


@pytest.mark.slow
def test_memory_is_listed_and_trips_it_only_when_named(roofwatch, tmp_path):
    base, new, bare = (tmp_path / name for name in ("base.log", "new.log", "bare.log"))
    for path, mib in ((base, 1000), (new, 1500), (bare, 0)):
        path.write_text(RSS.format(mib) + observer())
    gate = roofwatch("compare", base, new, "--fail-on-regression", "--json")
    worst = gate.json["comparisons"][0]
    assert (gate.status, worst["metric"], worst["verdict"]) == (0, "memory_mb", "slower")
    assert roofwatch("compare", base, new, "--fail-on-regression", "--metric", "memory").status == 1
    assert roofwatch("compare", base, bare, "--fail-on-missing").status == 0


def test_peak_memory_goes_to_its_own_run_and_moves_none():
    on_gpu = observer(300).replace("{", '{"gpu_peak_usage_mb":4824,')
    log = read(RSS.format(1000) + observer() + summary() + observer(200) + RSS.format(500) + on_gpu)
    assert [run.memory_mb for run in log.runs] == [
        pytest.approx(1048.576),
        None,
        pytest.approx(5058.33, abs=0.01),
    ]
    assert log.runs[0].line == 2


def test_an_operator_that_cannot_matter_to_its_profile_raises_nothing(roofwatch, tmp_path):
    def profile(day, large_ns, small_ns):
        heading = "\n".join(NSIGHT.splitlines()[:4])
        lines = [
            f"     50.0  {ns:15,}          1  {ns:8}  {name}"
            for name, ns in (("gemm", large_ns), ("add", small_ns))
        ]
        (tmp_path / f"{day}.txt").write_text("\n".join([heading, *lines, ""]))
        roofwatch("ingest", tmp_path / f"{day}.txt", "--commit", f"c{day}")

    for day, small_ns in enumerate((1000, 1001, 1002, 3000, 3001, 3002, 90_000, 90_001)):
        profile(day, 900_000 + day, small_ns)
    gate = roofwatch("compare", "c2", "c3", "--fail-on-regression")
    assert (gate.status, "1 operator under 2%" in gate.out) == (0, True)
    assert roofwatch("compare", "c5", "c6", "--fail-on-regression").status == 1
    assert [change["commit"] for change in roofwatch("changes", "--json").json["changes"]] == ["c6"]
