"""What the Requests page says of a server's log."""

from statistics import median

import pytest

from ingest.store.database import Store
from roofwatch.diagnose.runs.latency import Requests
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.runs import run_at_line, runs_near
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.serving.latency import latency_detail
from tests.logs import CAPTURES, ON_RTX_4090, request

SLOTS_LOG = CAPTURES / "llama-server-slots-b9222.log"
# Of each request in that log, prompt_ms and predicted_ms as the server's own JSON replies gave them.
REPLIED_MS = [
    *((1453.872, 1086.91), (46.866, 1075.746), (58.628, 1066.197), (59.866, 1086.268), (62.644, 1055.505)),
    *((1031.887, 1182.313), (1029.595, 1038.256), (928.879, 1034.275), (1063.38, 1073.014)),
    *((276.832, 2147.37), (584.573, 1616.687), (585.078, 1616.308)),
]


@pytest.fixture
def storing(roofwatch, store_path, tmp_path):
    def store(*texts, flags=()):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.log").write_text(text)
            roofwatch("ingest", tmp_path / f"{number}.log", *flags)
        return Workspace.of(Store(store_path))

    return store


def test_a_real_servers_cache_hits_count_with_the_times_that_it_replied(storing):
    diagnosis = diagnosis_of(storing(SLOTS_LOG.read_text()))
    (server,) = diagnosis.latencies
    requests, prefill, total = (
        Requests(diagnosis.measured, server),
        server.times["prefill_ms"],
        server.times["total_ms"],
    )
    assert [server.requests, prefill.count, requests.cached, requests.overlapping] == [12, 12, 8, 3]
    assert prefill.percentiles_ms[0] == pytest.approx(median(prompt for prompt, _ in REPLIED_MS), abs=0.02)
    assert total.percentiles_ms[0] == pytest.approx(median(map(sum, REPLIED_MS)), abs=0.02)
    assert "prefill 585 ms" in latency_detail(diagnosis.measured, server)[0].text


@pytest.mark.parametrize(("flags", "medians_ms"), [((), [128, 512]), (ON_RTX_4090, [320])])
def test_logs_are_one_server_only_where_they_are_known_to_be_alike(storing, flags, medians_ms):
    workspace = storing(*(request(1, tps) + request(2, tps) for tps in (4000, 1000)), flags=flags)
    servers = diagnosis_of(workspace).latencies
    assert sorted(server.times["prefill_ms"].percentiles_ms[0] for server in servers) == pytest.approx(
        medians_ms
    )


def test_any_run_of_a_long_log_can_be_reached(storing):
    workspace = storing("".join(request(task) for task in range(400)))
    last = run_at_line(workspace, Selection(), 10**6)
    listed, total = runs_near(workspace, Selection(), last)
    assert (total, [run["place"] for run in listed]) == (400, list(range(101, 401)))
