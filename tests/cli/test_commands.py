"""The commands around the store and the catalog."""

import csv
import json
import subprocess

import duckdb
import pytest

from tests.estimator.test_model_files import LLAMA_1B
from tests.histories import around, nightly, table
from tests.logs import MI60_LOG, ON_RTX_4090, ON_TWO_MI60, SAMPLES, header, timings
from tests.server import ROOFWATCH


def titles(roofwatch):
    return [title for log in roofwatch("logs", "--json").json["logs"] for title in log["setups"]]


def test_parse_and_check_store_nothing(roofwatch, store_path):
    assert "4.84" in roofwatch("parse", MI60_LOG).out
    assert roofwatch("check", MI60_LOG, *ON_TWO_MI60).status == 0
    assert not list(store_path.parent.iterdir())


@pytest.mark.parametrize("command", ["parse", "check"])
def test_unusable_input_exits_2_and_still_prints_json(roofwatch, tmp_path, command):
    outcome = roofwatch(command, tmp_path / "missing.log", "--json")
    assert (outcome.status, outcome.json["runs"], "check the path" in outcome.err) == (2, [], True)


def test_a_wrong_label_is_corrected_and_a_log_deleted(roofwatch):
    roofwatch("ingest", MI60_LOG, *ON_RTX_4090)
    assert roofwatch("edit", MI60_LOG.name, *ON_TWO_MI60).status == 0
    assert titles(roofwatch) == ["Llama-3-70B Q6_K on 2 × AMD Instinct MI60"]
    assert roofwatch("edit", "no-such-log", "--label=x").status == 2
    roofwatch("delete", MI60_LOG.name, "--yes")
    assert titles(roofwatch) == []


def test_an_alias_holds_for_runs_that_are_already_stored(roofwatch):
    roofwatch("ingest", MI60_LOG, "--device=lab-box-3")
    roofwatch("alias", "device", "Lab-Box-3", "MI60")
    assert titles(roofwatch) == ["Unknown model on Lab-Box-3 (AMD Instinct MI60)"]
    roofwatch("alias", "device", "lab-box-3", "--forget")
    assert titles(roofwatch) == ["Unknown model on lab-box-3"]


def test_a_corrected_device_wins_until_it_is_removed(roofwatch):
    def ceiling():
        return roofwatch("estimate", *ON_RTX_4090, "--json").json["decode"]["ceiling_tps"]

    usual = ceiling()
    roofwatch("devices", "--save=rtx-4090", "--bandwidth-gb-s=504")
    assert ceiling() == pytest.approx(usual / 2, rel=0.01)
    roofwatch("devices", "--remove=rtx-4090")
    assert ceiling() == usual


@pytest.mark.parametrize(
    ("text", "like"),
    [(json.dumps(LLAMA_1B), "Llama-3.2-1B"), (header(), "Llama-3-8B")],
    ids=["config", "header"],
)
def test_a_model_can_be_a_file(roofwatch, tmp_path, text, like):
    (tmp_path / "mine").write_text(text)
    own, known = (
        roofwatch("estimate", "--model", model, "--quant=F16", "--device=T4", "--json").json["decode"][
            "ceiling_tps"
        ]
        for model in (tmp_path / "mine", like)
    )
    assert own == pytest.approx(known)


def test_a_model_file_does_not_replace_another_of_its_name(roofwatch, tmp_path):
    for layers in (16, 32):
        (tmp_path / "mine.json").write_text(json.dumps(LLAMA_1B | {"num_hidden_layers": layers}))
        (tmp_path / "one.log").write_text(timings(decode_tps=layers))
        roofwatch("ingest", tmp_path / "one.log", "--model", tmp_path / "mine.json")
    assert [title.partition(" on ")[0] for title in titles(roofwatch)] == ["mine (2)", "mine"]


def test_an_unknown_name_gets_the_nearest(roofwatch):
    outcome = roofwatch("estimate", "--model=Lama-3-8B", "--quant=F16", "--device=T4")
    assert (outcome.status, "Llama-3-8B" in outcome.err) == (2, True)


def test_the_catalog_is_searched_by_words(roofwatch):
    assert "rtx-4090" in [
        device["id"] for device in roofwatch("devices", "rtx", "40", "--json").json["devices"]
    ]
    assert {model["family"] for model in roofwatch("models", "mixtral", "--json").json["models"]} == {"llama"}


def test_a_second_ingest_says_that_it_changed_nothing_and_what_is_unknown(roofwatch):
    roofwatch("ingest", MI60_LOG, "--device=MI60")
    outcome = roofwatch("ingest", MI60_LOG, "--device=RTX 4095")
    assert ("Nothing was added or changed" in outcome.out, "no device named 'RTX 4095'" in outcome.err) == (
        True,
        True,
    )


def test_stored_folders_are_sides_and_a_lost_measurement_can_trip_the_gate(roofwatch, tmp_path):
    for name, text in (("before", timings()), ("after", timings().splitlines()[1])):
        (tmp_path / "phone" / name).mkdir(parents=True)
        (tmp_path / "phone" / name / "run.log").write_text(text)
    roofwatch("ingest", tmp_path / "phone")
    gates = ("--fail-on-regression", "--fail-on-missing")
    assert [roofwatch("compare", "before", "phone/after", gate).status for gate in gates] == [1, 1]


def test_a_step_in_the_history_does_not_pass_for_noise(roofwatch, tmp_path):
    roofwatch("ingest", table(tmp_path / "nights.csv", nightly(around(100, 7, 0.01) + around(70, 9, 0.01))))
    (across,) = roofwatch("compare", "c006", "c007", "--json").json["comparisons"]
    assert (across["noise_from"], across["verdict"]) == ("history", "slower")
    assert across["noise"] < 0.02


def test_a_closed_pipe_is_no_tripped_gate():
    process = subprocess.Popen([ROOFWATCH, "check", MI60_LOG], stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 0


def test_a_backup_is_a_store_and_overwrites_nothing(roofwatch, tmp_path):
    roofwatch("ingest", MI60_LOG)
    copy = tmp_path / "copy.duckdb"
    assert [roofwatch("backup", copy).status for _ in range(2)] == [0, 2]
    assert roofwatch("logs", "--json", "--db", copy).json == roofwatch("logs", "--json").json


def test_an_export_has_predictions_and_runs_no_formula(roofwatch, tmp_path):
    roofwatch("ingest", MI60_LOG, SAMPLES / "bmm-arc-a770-cold.txt", *ON_TWO_MI60, "--label==1+1")
    for file_format in ("parquet", "csv"):
        roofwatch("export", tmp_path / "out", "--format", file_format)
    assert (
        duckdb.read_parquet(str(tmp_path / "out" / "kernels.parquet")).select("label").fetchall()
        == [("=1+1",)] * 4
    )
    (run,) = csv.DictReader((tmp_path / "out" / "runs.csv").read_text(encoding="utf-8").splitlines())
    assert (run["label"], round(float(run["decode_ceiling_tps"]))) == ("'=1+1", 18)
    assert "prefill-below-roofline" in run["rules"]


def test_reading_the_samples_again_changes_nothing(roofwatch):
    roofwatch("ingest", SAMPLES)
    readings = roofwatch("reparse", "--json").json["logs"]
    assert len(readings) > 20
    assert not any(log["added"] or log["removed"] or log["changed"] for log in readings)


@pytest.mark.parametrize(
    ("query", "status", "answer"),
    [
        ("SELECT round(decode_tps) FROM runs", 0, "125"),
        ("DELETE FROM log_runs", 2, "read-only"),
        ("FROM read_text('README.md')", 2, "disabled"),
        ("SELECT count(*) FROM range(10000000000000)", 2, "was stopped"),
    ],
)
@pytest.mark.slow
def test_sql_only_reads_and_only_for_so_long(roofwatch, tmp_path, query, status, answer):
    (tmp_path / "one.log").write_text(timings())
    roofwatch("ingest", tmp_path / "one.log")
    # In a process of its own, since it limits that process's memory.
    command = [ROOFWATCH, "sql", query, "--timeout=2", "--json"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ("error" in json.loads(ended.stdout)) == (status == 2)
    assert (ended.returncode, answer in ended.stdout + ended.stderr) == (status, True)
