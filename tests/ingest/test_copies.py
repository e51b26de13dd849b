"""A check in memory and a store count the same measurements of logs that overlap."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.loading import load_logs, records_of
from ingest.records import MEASUREMENT_KINDS
from ingest.sources import Unpacker
from ingest.store.database import Store, scalar
from ingest.store.logs import take_in
from tests.logs import CAPTURES, MI60_LOG, SAMPLES


def sources(texts):
    return (
        one
        for number, text in enumerate(texts)
        for one in Unpacker().sources(f"{number}.log", io.BytesIO(text.encode()))
    )


def in_memory(texts):
    tables = records_of(load_logs(sources(texts))[0]).tables
    return [len(tables[kind]["id"]) for kind in MEASUREMENT_KINDS]


def in_store(texts):
    take_in(store := Store(None), sources(texts))
    with store.reading() as cursor:
        return [scalar(cursor, f"SELECT count(*) FROM {kind.name}") for kind in MEASUREMENT_KINDS]


@pytest.mark.parametrize(
    "path",
    [
        *(
            SAMPLES / name
            for name in ("llama-server-requests.log", "constructed-lab.log", "constructed-vllm-sweep.log")
        ),
        *(SAMPLES / name for name in ("attention-chunked-sweep.txt", "llama-bench-depth-sweep.jsonl")),
        CAPTURES / "ollama-server-0.24.0.log",
    ],
    ids=lambda path: path.name,
)
@settings(max_examples=4)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0, 0.2, 0.4]), st.sampled_from([0.55, 0.8, 1])),
        min_size=2,
        max_size=3,
        unique=True,
    )
)
@pytest.mark.slow
def test_heads_and_tails_count_as_in_a_store(path, spans):
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    texts = ["".join(lines[int(start * len(lines)) : int(end * len(lines))]) for start, end in spans]
    assert in_memory(texts) == in_store(texts)


@pytest.mark.parametrize(
    ("first", "second", "runs"),
    [
        ("{}", "{}done\n", 1),
        ("{}done\n", "{}", 1),
        ("{}", "It is slow:\n\n{}", 1),
        ("{}", "\r\n{}", 1),
        ("# roofwatch: machine=a\n{}", "# roofwatch: machine=b\n{}", 2),
        ("# roofwatch: commit=a\n{}", "# roofwatch: commit=b\n{}", 2),
    ],
)
def test_equal_figures_are_one_run_unless_the_logs_say_otherwise(first, second, runs):
    texts = [form.format(MI60_LOG.read_text()) for form in (first, second)]
    assert in_memory(texts)[0] == in_store(texts)[0] == runs


def test_a_log_that_adds_nothing_says_so():
    _, intake = load_logs(sources([MI60_LOG.read_text(), f"It is slow:\n{MI60_LOG.read_text()}"]))
    assert ["count once" in warning.message for log in intake.read for warning in log.warnings] == [True]
