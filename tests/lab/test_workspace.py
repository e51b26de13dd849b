import io

import pytest

from ingest.edits import Edit
from ingest.store.database import Store
from ingest.store.logs import add_log
from roofwatch.diagnose.questions import EditScope
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.view import StoredMeasurements, diagnosis_of
from tests.logs import request


def add(store, text, device):
    return add_log(
        store, io.BytesIO(text.encode()), "a.log", Edit(model="Llama-3-8B", quant="Q4_0", device=device)
    )


def test_percentiles_of_requests_pool_spellings_and_need_enough_requests(store_path):
    store = Store(store_path)
    for device, times_ms in (("rtx-4090", range(1, 12)), ("RTX 4090", range(12, 22))):
        add(store, "".join(request(ms, 100_000 / ms, prompt=100) for ms in times_ms), device)
    (latency,) = diagnosis_of(Workspace.of(store)).latencies
    assert (latency.requests, latency.times["token_ms"].percentiles_ms[0]) == (21, 8)
    assert latency.times["prefill_ms"].percentiles_ms == pytest.approx([11, 20, None])


def test_a_correction_covers_whole_logs_or_their_chosen_runs():
    store = Store(None)
    whole, part, left = (
        add(store, request(ms, 500) + request(ms, 600), "rtx-4090").log_id for ms in (10, 20, 30)
    )
    stored = StoredMeasurements(Workspace.of(store))
    run_id = EditScope([part]).ids(stored)[0]
    assert EditScope([whole, part, left]).ids_to_edit(stored, [whole, run_id]) == [whole, run_id]
    assert EditScope([whole], identity_ids={0}).ids_to_edit(stored, [whole]) == []
