import io

import pytest

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.latency import latency_by_server
from dashboard.analysis.queries.selection import Selection
from ingest.store.database import Store
from ingest.store.edits import Edit
from ingest.store.logs import add_log
from tests.logs import request


def add(store, text, device):
    return add_log(
        store, io.BytesIO(text.encode()), "a.log", Edit(model="Llama-3-8B", quant="Q4_0", device=device)
    )


def test_percentiles_of_requests_pool_spellings_and_need_enough_requests(store_path):
    store = Store(store_path)
    for device, times_ms in (("rtx-4090", range(1, 12)), ("RTX 4090", range(12, 22))):
        add(store, "".join(request(ms, 100_000 / ms, prompt=100) for ms in times_ms), device)
    (setup,) = latency_by_server(Workspace.of(store), Selection())
    assert (setup["requests"], setup["prefill_ms"], setup["token_ms"][0]) == (
        21,
        pytest.approx([11, 20, None]),
        8,
    )
