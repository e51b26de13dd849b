import io

import pytest

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging import verdicts as judging
from dashboard.analysis.queries.latency import latency_by_setup
from dashboard.analysis.queries.selection import Selection
from dashboard.user_data.user_catalog import teach_alias
from ingest.store.database import Store
from ingest.store.edits import Edit, edit
from ingest.store.logs import add_log, delete_logs
from tests.logs import request, timings


def add(store, text, device):
    return add_log(
        store, io.BytesIO(text.encode()), "a.log", Edit(model="Llama-3-8B", quant="Q4_0", device=device)
    )


def test_refreshing_gives_what_reading_afresh_gives(store_path):
    store = Store(store_path)
    live, query = Workspace.of(store), "SELECT id, title, flags, decode_expected_tps FROM runs ORDER BY id"
    for change in (
        lambda: add(store, timings(), "rtx-4090"),
        lambda: add(store, timings(decode_tps=20), "box"),
        lambda: add(store, timings() + timings(decode_tps=30), "rtx-4090"),
        lambda: teach_alias(store, "device", "box", "T4"),
        lambda: edit(store, [min(live.logs)], Edit(device="L4")),
        lambda: delete_logs(store, [max(live.logs)]),
    ):
        before = live.rows(query)
        change()
        live.refresh()
        assert before != live.rows(query) == Workspace.of(Store(store_path)).rows(query)


def test_a_push_has_only_its_own_set_up_judged_again(store_path, monkeypatch):
    store = Store(store_path)
    add(store, timings() * 5, "T4")
    live, judged = Workspace.of(store), []
    monkeypatch.setattr(
        "dashboard.analysis.cache.workspace.judge",
        lambda columns, identities: (
            judged.append(len(columns["cohort"])) or judging.judge(columns, identities)
        ),
    )
    add(store, timings(decode_tps=99), "L4")
    live.refresh()
    assert judged == [1]


def test_percentiles_of_requests_pool_spellings_and_need_enough_requests(store_path):
    store = Store(store_path)
    for device, times_ms in (("rtx-4090", range(1, 12)), ("RTX 4090", range(12, 22))):
        add(store, "".join(request(ms, 100_000 / ms, prompt=100) for ms in times_ms), device)
    (setup,) = latency_by_setup(Workspace.of(store), Selection())
    assert (setup["requests"], setup["prefill_ms"], setup["token_ms"][0]) == (
        21,
        pytest.approx([11, 20, None]),
        8,
    )
