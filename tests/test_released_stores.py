"""A store made by each release opens whole. Never make these files again: add one for a new format."""

import gzip
import json
from typing import get_args

import duckdb
import pytest

from estimator import Device, Model
from estimator.layers import Attention, Mixture, Mlp
from ingest.setups import Setup
from ingest.store import documents
from ingest.store.database import Store, scalar
from ingest.store.documents import DocumentTable
from ingest.store.rereading import catch_up
from ingest.store.schema import current_format
from ingest.store.texts import stored_text
from roofwatch.diagnose.catalog import Alias, HealthyMark
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.user_data.marks import Mark
from roofwatch.lab.user_data.saved_views import SavedView, read_views
from tests.logs import MI60_LOG, ROOT, SAMPLES

RELEASED_FORMATS = sorted(
    int(path.stem.rpartition("-")[2]) for path in (ROOT / "tests/fixtures").glob("store-format-*.gz")
)


def released(path, stored_format):
    path.write_bytes(
        gzip.decompress((ROOT / "tests/fixtures" / f"store-format-{stored_format}.gz").read_bytes())
    )
    return Store(path)


@pytest.fixture
def rows(roofwatch):
    return lambda query: roofwatch("sql", query, "--json").json["rows"]


def assert_totals(rows, *totals):
    for table, figure, count, total in totals:
        assert rows(f"SELECT count(*), sum({figure}) FROM {table}") == [
            [count, pytest.approx(total, rel=1e-4)]
        ]


def test_format_1(roofwatch, store_path):
    """Made from sample logs, with edits, a grown log, an alias, a device, a model, triage and a saved view."""
    workspace = Workspace.of(released(store_path, 1))

    assert len(workspace.logs) == 8
    assert workspace.rows("SELECT count(*) AS runs, sum(decode_tps) AS total FROM runs") == [
        {"runs": 42, "total": pytest.approx(717.42, abs=0.01)}
    ]
    assert workspace.value("SELECT histogram(label) FROM kernels") == {"early": 4, "late": 14}
    assert workspace.value("SELECT list(id) FROM runs WHERE excluded") == ["bf04cce57cfb-943-0"]
    assert workspace.rows(
        "SELECT id, title, measured_at::VARCHAR AS day FROM runs WHERE label = 'first'"
    ) == [
        {
            "id": "22d1d81cd855-0-0",
            "title": "Llama-3-70B Q6_K on lab-box (2 × AMD Instinct MI60)",
            "day": "2024-05-25 00:00:00",
        }
    ]
    assert workspace.value("SELECT decode_ceiling_tps FROM runs WHERE device = 'My CPU'") == pytest.approx(
        207, rel=0.05
    )
    assert [model.layers for model in workspace.known.models] == [30]
    assert workspace.saved_views["Across the step"].parameters["new"] == ["commit:b6999"]
    with workspace.store.reading() as cursor:
        assert b"".join(stored_text(cursor, "22d1d81cd855")) == MI60_LOG.read_bytes()

    (step,) = roofwatch("changes", "--json").json["changes"]
    assert (step["commit"], step["status"], step["note"]) == ("b6999", "accepted", "Known")
    assert not any(log["orphaned_edits"] for log in roofwatch("reparse", "--json").json["logs"])
    assert roofwatch("ingest", SAMPLES / "rotary-embedding-ascend.txt", "--json").json["kernels"] == 0


def test_format_2(roofwatch, store_path, rows):
    """Format 1's store, upgraded. Sample and constructed logs add every kind of record and of user data."""
    workspace = Workspace.of(released(store_path, 2))

    assert len(workspace.logs) == 13
    assert_totals(
        rows,
        ("runs", "decode_tps", 44, 869.08),
        ("kernels", "time_ms", 44, 10.977),
        ("loads", "output_tps", 7, 6826.29),
        ("intervals", "output_tps", 51, 56524.1),
    )
    assert rows("SELECT load_id FROM loads WHERE label = 'first-load'") == [["53d0fe98c976-11045-l0"]]
    assert rows("SELECT run_id FROM runs WHERE excluded") == [["bf04cce57cfb-943-0"]]
    assert rows(
        "SELECT title, host, host_memory FROM runs JOIN logs USING (log_id) WHERE machine = 'rack-2'"
    ) == [["The 8B baseline", "Ryzen 9 7950X", "DDR5-6000 x2"]]
    aliased = workspace.rows("SELECT model, shape FROM runs WHERE machine = 'rack-2'")
    assert aliased == [{"model": "prod", "shape": "Llama-3-8B"}]

    # Its device is named in the report's prose alone, and its cause by one line of the log.
    (reported,) = workspace.rows("SELECT device, rules FROM runs WHERE log_id = '57e4990bc3e9'")
    assert ("RTX 4090" in reported["device"], "debug-build" in reported["rules"]) == (True, True)

    known = workspace.known
    assert [device.id for device in known.devices] == ["my-cpu", "my-npu"]
    assert [(model.layers, model.experts) for model in known.models] == [(30, 0), (24, 32)]
    (healthy,) = known.healthy
    assert {(each.machine, each.baseline.phase) for each in healthy.baselines} == {
        ("rack-2", "prefill"),
        ("rack-2", "decode"),
    }
    assert workspace.saved_views["Rack 2"].parameters == {"machine": ["rack-2"]}
    (step,) = roofwatch("changes", "--json").json["changes"]
    assert (step["commit"], step["status"], step["note"]) == ("b6999", "accepted", "Known")
    assert not any(log["orphaned_edits"] for log in roofwatch("reparse", "--json").json["logs"])


def test_format_3(roofwatch, store_path, rows):
    """Format 2's store, upgraded. It adds commits, an imported history, rates, and tuned, watched and typed runs."""
    workspace = Workspace.of(released(store_path, 3))

    assert len(workspace.logs) == 20
    assert_totals(
        rows,
        ("runs", "decode_tps", 74, 1312.49),
        ("kernels", "time_ms", 54, 11.913),
        ("loads", "output_tps", 7, 6826.29),
        ("intervals", "decode_tps", 52, 153.2),
    )
    assert rows("SELECT count(tflops), count(commit_subject) FROM kernels") == [[4, 6]]
    assert rows("SELECT DISTINCT commit_subject FROM kernels WHERE on_branch") == [["Try a branch"]]
    assert rows("SELECT count(*) FROM runs WHERE watched = 'rack-3'") == [[12]]
    assert workspace.value("SELECT count(*) FROM runs WHERE label = 'tuned' AND commit_number = 0") == 17
    assert "RTX 4090" in workspace.value("SELECT device FROM runs WHERE label = 'typed'")
    assert (len(workspace.known.healthy), len(workspace.saved_views)) == (1, 2)
    steps = roofwatch("changes", "--json").json["changes"]
    assert [(step["commit"], step["status"]) for step in steps] == [("b6999", "accepted")]
    assert not any(log["orphaned_edits"] for log in roofwatch("reparse", "--json").json["logs"])


@pytest.mark.parametrize("made_in_format", [1, 2])
def test_an_upgrade_and_its_backup_keep_all_that_users_said(store_path, made_in_format):
    def said(path):
        with duckdb.connect(path, read_only=True) as connection:
            queries = [
                "SELECT target, log_id, model, quant, device, label, commit, measured_at, excluded FROM edits",
                "SELECT key, body ->> 'status', body ->> 'note', saved_at FROM triage",
                "FROM log_chunks",
                *(f"FROM {table}" for table in ("aliases", "devices", "saved_views")),
                "SELECT key, body ->> 'name', body ->> 'parameters', saved_at FROM models",
            ]
            return [connection.execute(f"{query} ORDER BY ALL").fetchall() for query in queries]

    store = released(store_path, made_in_format)
    before = said(store_path)
    catch_up(store)
    assert all(before)
    assert said(store_path) == said(*store.upgrade_backups()) == before
    with store.reading() as cursor:
        marks = "(FROM triage UNION ALL FROM healthy_runs)"
        assert scalar(
            cursor,
            f"SELECT bool_and((body ->> 'marked_at')::TIMESTAMP IS NOT DISTINCT FROM saved_at) FROM {marks}",
        )


@pytest.mark.parametrize("made_in_format", [1, 2])
def test_an_upgrade_converts_flat_models_and_renames_pages(store_path, made_in_format):
    """The body is as 0.1.0 wrote a model with a sliding window, experts and dense layers."""
    flat = {
        **{
            "name": "Mine",
            "layers": 12,
            "hidden": 512,
            "heads": 8,
            "kv_heads": 2,
            "head_dim": 64,
            "vocab": 1000,
        },
        **{
            "intermediate": 2048,
            "value_dim": None,
            "tied_embeddings": True,
            "gated_mlp": False,
            "experts": 16,
        },
        **{"active_experts": 2, "expert_intermediate": 256, "shared_intermediate": 128, "dense_layers": 3},
        **{
            "sliding_window": 512,
            "sliding_layers": 10,
            "kv_rank": 0,
            "q_rank": 0,
            "rope_dim": 0,
            "file_quant": None,
        },
    }
    store = released(store_path, made_in_format)
    with duckdb.connect(store_path) as connection:
        connection.execute("INSERT INTO models VALUES ('Mine', ?, now())", [json.dumps(flat)])
        for page in ("add", "requests"):
            view = json.dumps({"page": page, "parameters": {"model": ["x"]}})
            connection.execute("INSERT INTO saved_views VALUES (?, ?, now())", [page, view])
    with store.reading() as cursor:
        model, views = documents.read(cursor, "models", Model)["Mine"], read_views(cursor)
    heads = {"heads": 8, "kv_heads": 2, "head_dim": 64}
    assert model.tied_embeddings
    assert model.layer_kinds == (
        Attention(count=2, **heads),
        Attention(count=10, window=512, **heads),
        Mlp(count=3, width=2048, gated=False),
        Mixture(count=9, experts=16, active=2, width=256, shared_width=128, gated=False),
    )
    assert [views[name] for name in ("add", "requests")] == [
        SavedView(page=page, parameters={"model": ["x"]}) for page in ("check", "serving")
    ]


def test_an_upgrade_masks_a_key_in_a_label(store_path):
    released(store_path, 2)
    with duckdb.connect(store_path) as connection:
        connection.execute("UPDATE edits SET label = 'api_key=CANARY12345' WHERE label = 'first-load'")
    catch_up(store := Store(store_path))
    with store.reading() as cursor:
        assert scalar(cursor, "SELECT max(label) FROM loads").startswith("api_key=REDACTED")


def is_kept(stored, read):
    if isinstance(stored, dict):
        return all(key in read and is_kept(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(any(is_kept(one, other) for other in read) for one in stored)
    return stored == read


@pytest.mark.parametrize("made_in_format", [2, 3])
def test_no_field_of_stored_json_is_lost_on_reading(store_path, made_in_format):
    """Reading ignores unknown keys, so a field that was renamed would silently fall back to its default."""
    classes = {
        **{"aliases": Alias, "devices": Device, "models": Model, "triage": Mark},
        **{"saved_views": SavedView, "healthy_runs": HealthyMark, "log_setups": Setup},
    }
    with released(store_path, made_in_format).reading() as cursor:
        for table in (*get_args(DocumentTable), "log_setups"):
            for body in scalar(cursor, f"SELECT list(body) FROM {table}"):
                read = classes[table].model_validate_json(body, extra="ignore")
                assert is_kept(json.loads(body), read.model_dump(mode="json")), (table, body)


def schema_of(path):
    """Tables are written by name, and DuckDB prints an EXCLUDE list in any order, so both are sorted."""
    with duckdb.connect(path, read_only=True) as connection:
        return connection.execute(
            r"""SELECT table_name, list_sort(list(concat_ws(' ', column_name, data_type, is_nullable)))
                FROM duckdb_columns() WHERE NOT internal GROUP BY ALL
                UNION ALL SELECT view_name, list_sort(regexp_extract_all(sql, '\w+'))
                FROM duckdb_views() WHERE NOT internal ORDER BY ALL"""
        ).fetchall()


def public_columns(path):
    with duckdb.connect(path, read_only=True) as connection:
        return dict(
            connection.execute(
                """SELECT table_name, list((column_name, data_type) ORDER BY column_index) FROM duckdb_columns()
                   WHERE table_name IN ('logs', 'runs', 'kernels', 'loads', 'intervals') GROUP BY ALL"""
            ).fetchall()
        )


@pytest.mark.parametrize("made_in_format", RELEASED_FORMATS)
def test_a_released_store_opens_with_the_schema_of_a_new_one(store_path, tmp_path, made_in_format):
    """Tables follow from the records' annotations. After a release, a change needs a step in MIGRATIONS."""
    old, new = released(store_path, made_in_format), Store(tmp_path / "new.duckdb")
    released_columns = public_columns(store_path)
    with old.reading(), new.reading():
        pass
    assert schema_of(store_path) == schema_of(new.path)
    for view, columns in released_columns.items():
        assert set(columns) <= set(public_columns(store_path)[view]), view


def test_only_the_current_format_may_lack_a_fixture():
    assert set(RELEASED_FORMATS) >= set(range(1, current_format()))
