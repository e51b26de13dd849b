"""A model keeps its own name, row and series. Only its prediction comes from the catalog entry of its shape.

Inputs are constructed.
"""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator.catalog import Catalog
from estimator.catalog.own_names import own_name
from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from tests.histories import around, bench, nightly, rows, table

FINE_TUNES = Path(__file__).parents[1] / "fixtures" / "faults" / "made-finetunes"
HEADER = """llama_model_loader: loaded meta data with 33 key-value pairs and 292 tensors from {file} (version GGUF V3)
print_info: file type   = Q4_0
print_info: model params     = 8.03 B
print_info: general.name     = Meta Llama 3.1 8B Instruct
llama_perf_context_print:        eval time =    1000.00 ms /   128 runs   (    7.81 ms per token,   128.00 tokens per second)
"""  # noqa: E501


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        (
            "Llama-3.1-8B",
            ["llama3.1", "llama3.1:8b", "Meta-Llama-3.1-8B-Q4_0.gguf", "meta-llama/Llama-3.1-8B"],
        ),
        (
            "Llama-3.1-8B-Instruct",
            ["llama3.1:8b-instruct-q4_0", "Meta Llama 3.1 8B Instruct", "Meta-Llama-3.1-8B-Instruct-4bit"],
        ),
        ("DeepSeek-R1-Distill-Llama-8B", ["deepseek-r1-distill-llama-8b.Q8_0.gguf"]),
        ("Hermes-3-Llama-3.1-8B", ["NousResearch/Hermes-3-Llama-3.1-8B-GGUF", "hermes-3-llama-3.1-8b"]),
        ("Qwen3-8B", ["Qwen_Qwen3-8B-Q4_K_M.gguf", "unsloth/Qwen3-8B-GGUF"]),
        ("Qwen3.8-27B", ["qwen3.8:27b"]),
        ("Qwen3-235B-A22B-Instruct-2507", ["Qwen/Qwen3-235B-A22B-Instruct-2507-FP8"]),
        ("Qwen2.5-Coder-7B", ["qwen2.5-coder:7b"]),
        ("Mistral-7B-Instruct-v0.2", ["mistral-7b-instruct-v0.2.Q4_K_M.gguf"]),
        ("SmolLM-135M", ["HuggingFaceTB/SmolLM-135M"]),
        ("DeepSeek-R1-8B", ["deepseek-r1", "deepseek-r1:8b"]),
        ("Llama-4-Scout-17B-16E", ["Llama-4-Scout", "llama4:16x17b"]),
    ],
)
def test_a_model_has_one_name_however_it_is_spelled(name, spellings):
    shapes = [Catalog.bundled().find_model(spelling).found for spelling in spellings]
    assert set(map(own_name, spellings, shapes)) == {name}


@given(
    st.sampled_from(Catalog.bundled().models),
    st.sampled_from(["", "-Q4_K_M.gguf", "-GGUF", ".safetensors"]),
    st.sampled_from([str, str.lower, str.upper]),
)
def test_packaging_leaves_a_name_and_tuning_changes_it(shape, ending, case):
    assert own_name(case(f"models/{shape.name}{ending}"), shape) == shape.name
    assert own_name(case(f"{shape.name}-abliterated{ending}"), shape) == f"{shape.name}-Abliterated"


def test_one_slow_fine_tune_of_three_trips_the_gate(roofwatch):
    gate = roofwatch("compare", FINE_TUNES / "base", FINE_TUNES / "new", "--fail-on-regression", "--json")
    assert gate.status == 1
    assert {row["model"]: row["verdict"] for row in gate.json["comparisons"]} == {
        "DeepSeek-R1-Distill-Llama-8B": "slower",
        "Hermes-3-Llama-3.1-8B": "same",
        "Llama-3.1-8B-Instruct": "same",
    }


def test_fine_tunes_share_a_prediction(roofwatch, tmp_path):
    names = ["DeepSeek-R1-Distill-Llama-8B", "Llama-3.1-8B"]
    log = table(tmp_path / "tunes.csv", *(rows([120], model=name) for name in names))
    tune, base = roofwatch("check", log, "--json").json["runs"]
    assert [(run["model"], run["shape"]) for run in (tune, base)] == [
        (name, "Llama-3.1-8B") for name in names
    ]
    assert tune["decode"] == base["decode"]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("Llama-3.1-8B-Instruct-abliterated-Q4_0.gguf", "Llama-3.1-8B-Instruct-Abliterated"),
        ("Hermes-3-Llama-3.1-8B.Q4_0.gguf", "Hermes-3-Llama-3.1-8B"),
        ("llama-3.1-8b.gguf", "Llama-3.1-8B-Instruct"),
        ("ggml-model-q4_0.gguf", "Llama-3.1-8B-Instruct"),
    ],
)
def test_a_file_names_the_fine_tune_whose_header_names_its_base(roofwatch, tmp_path, file, name):
    (log := tmp_path / "run.log").write_text(HEADER.format(file=file))
    assert roofwatch("check", log, "--json").json["runs"][0]["model"] == name


def test_two_aliases_of_one_shape_have_a_history_each_and_its_name_finds_both(roofwatch, tmp_path):
    slowed = nightly([*around(100, 20), *around(50, 10)], model="tune-a")
    roofwatch("ingest", table(tmp_path / "lab.csv", slowed, nightly(around(100, 30), model="tune-b")))
    for name in ("tune-a", "tune-b"):
        roofwatch("alias", "model", name, "Llama-3.1-8B")
    for wanted, found in (("tune-a", ["tune-a"]), ("tune-b", []), ("llama3.1:8b", ["tune-a"])):
        changes = roofwatch("changes", "--model", wanted, "--json").json["changes"]
        assert [change["model"] for change in changes] == found
    assert "tune-a (Llama-3.1-8B) Q4_K_M" in roofwatch("changes").out


def test_marks_and_views_of_a_pooled_series_follow_each_of_its_models(roofwatch, tmp_path, store_path):
    names = ["Llama-3.1-8B-Instruct", "Hermes-3-Llama-3.1-8B", "DeepSeek-R1-Distill-Llama-8B"]
    for seed, name in enumerate(names):
        repeats = (
            nightly([*around(100, 12, seed=n), *around(80, 8, seed=n)], model=name)
            for n in range(seed, 18, 3)
        )
        roofwatch("ingest", table(tmp_path / f"{seed}.csv", *repeats))
    logs = [f"{seed}.csv" for seed in range(3)]
    roofwatch("edit", *logs, "--model", "Llama-3.1-8B")
    roofwatch("triage", "accepted", "c012", "--note", "Known")
    roofwatch("edit", *logs, "--forget", "model")
    changes = roofwatch("changes", "--model", "Llama-3.1-8B", "--json").json["changes"]
    assert {one["model"]: (one["status"], one["note"]) for one in changes} == dict.fromkeys(
        names, ("accepted", "Known")
    )
    assert len({one["id"] for one in changes}) == 3
    saved = Selection.from_parameters({"model": ["Llama-3.1-8B"]})
    assert len(history_of(Timeline(Workspace.of(Store(store_path)), saved)).changes) == 3


def test_accepting_one_fine_tunes_step_leaves_anothers_open(roofwatch, tmp_path):
    drop = [*around(100, 12), *around(80, 8)]
    roofwatch(
        "ingest", table(tmp_path / "lab.csv", nightly(drop), nightly(drop, model="Llama-3-8B-Instruct"))
    )
    roofwatch("triage", "accepted", roofwatch("changes", "--json").json["changes"][0]["id"])
    assert [one["status"] for one in roofwatch("changes", "--json").json["changes"]] == ["open", "accepted"]


@pytest.mark.parametrize(
    "files",
    [
        ("m/support-Q4_K_M.gguf", "m/legal-Q4_K_M.gguf"),
        ("alice/ggml-model-Q4_K_M.gguf", "bob/ggml-model-Q4_K_M.gguf"),
    ],
)
def test_fine_tunes_whose_files_name_no_known_model_stay_apart(roofwatch, tmp_path, files):
    for side, rates in (("base", (100, 40)), ("new", (40, 100))):
        tests = [
            {"model_filename": file, "samples_ts": around(rate)}
            for file, rate in zip(files, rates, strict=True)
        ]
        bench(tmp_path / f"{side}.jsonl", *tests)
    outcome = roofwatch("compare", tmp_path / "base.jsonl", tmp_path / "new.jsonl", "--json")
    assert [row["verdict"] for row in outcome.json["comparisons"]] == ["slower", "faster"]
    assert "bob" not in outcome.out
