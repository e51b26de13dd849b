"""A paste that would take minutes to answer is refused before it is judged. All input is constructed."""

import pytest

from ingest import limits
from ingest.errors import OverLimit
from ingest.pastes import check_paste
from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.server.draft import Draft


def results(devices):
    rows = (f"Llama-3-8B,Card {device},decode,100\n" for device in devices)
    return "model,device,phase,tokens_per_second\n" + "".join(rows)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (results(range(22_000)), "200 set-ups"),
        ("".join(f"matmul M={size} time: 1.25 ms\n" for size in range(1, 40_000)), "5,000 kernel timings"),
    ],
    ids=["set-ups", "kernels"],
)
@pytest.mark.slow
def test_a_paste_past_a_limit_is_refused(text, limit):
    with pytest.raises(OverLimit, match=f"over the limit of {limit} for a paste"):
        Draft(text, Workspace.of(Store(None)))


def test_many_runs_of_few_setups_are_not():
    text = results([*range(limits.PASTE_SETUPS)] * 30)
    check_paste(text.encode())
    with pytest.raises(OverLimit):
        check_paste(f"{text}Llama-3-8B,One more,decode,100\n".encode())
