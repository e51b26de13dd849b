"""A store made by each release opens whole. Never make these files again: add one for a new format."""

import gzip

import pytest

from dashboard.analysis.cache.workspace import Workspace
from ingest.store.database import Store
from ingest.store.texts import stored_text
from tests.logs import MI60_LOG, ROOT, SAMPLES


def test_format_1(roofwatch, store_path):
    """Made from sample logs, with edits, a grown log, an alias, a device, a model, triage and a saved view."""
    store_path.write_bytes(gzip.decompress((ROOT / "tests" / "fixtures" / "store-format-1.gz").read_bytes()))
    workspace = Workspace.of(Store(store_path))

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
