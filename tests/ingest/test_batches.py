"""Many logs at once, and logs that would double what is stored."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.sources import PASTED, Unpacker
from ingest.store import staging
from ingest.store.database import Store
from ingest.store.logs import take_in
from ingest.store.texts import stored_text
from ingest.store.titles import rename_log
from tests.logs import header, summary, timings

ONE_ROW = "phase,tokens,tokens_per_second\ndecode,128,40.1\n"
ASKING = ("duplicate", "overlap")


@pytest.fixture
def store(store_path):
    return Store(store_path)


def take(store, *texts, name="test.log", hold=(), **flags):
    sources = (one for text in texts for one in Unpacker().sources(name, io.BytesIO(text.encode())))
    return take_in(store, sources, Edit.typed(**flags), hold=hold)


def rows(store, query):
    with store.reading() as cursor:
        return [row if len(row) > 1 else row[0] for row in cursor.execute(query).fetchall()]


def dump(*seconds):
    return "".join(summary(prefix=f"11-06 16:20:{second:02}.312 1 2 I ExecuTorch: ") for second in seconds)


GROWING = timings(decode_tps=10) + timings(decode_tps=20) + timings(decode_tps=30)
TEXTS = (GROWING, GROWING[:220], GROWING[:500], timings(), ONE_ROW, dump(1, 2), dump(2, 3), "prose\n")


@settings(max_examples=12)
@given(st.lists(st.sampled_from(TEXTS), min_size=2, max_size=6), st.integers(0, 2))
@pytest.mark.slow
def test_a_batch_stores_what_one_log_after_another_does(texts, stored_before):
    def outcome(groups):
        store = Store(None)
        take(store, *texts[:stored_before], label="old")
        read = [receipt for group in groups for receipt in take(store, *group, label="new").read]
        with store.reading() as cursor:
            ids = sorted({receipt.log_id for receipt in read})
            stored_texts = [b"".join(stored_text(cursor, log_id)) for log_id in ids]
        runs = rows(store, "SELECT run_id, decode_tps, label FROM runs ORDER BY 1")
        return (
            runs,
            stored_texts,
            [(one.log_id, one.status) for one in read],
            sum(one.added["runs"] for one in read),
        )

    rest = texts[stored_before:]
    assert outcome([rest]) == outcome([[text] for text in rest])


def test_a_log_that_breaks_off_leaves_nothing_and_sinks_no_other(store, monkeypatch):
    monkeypatch.setattr(staging, "BATCH_LOGS", 2)
    monkeypatch.setattr("ingest.limits.LINE_BYTES", 1000)
    broken = header() + timings() + "x" * 3_000_000
    intake = take(store, timings(prompt=11), broken, timings(prompt=12), timings(prompt=13))
    assert [skipped.cause for skipped in intake.skipped] == ["limit"]
    assert rows(store, "SELECT prompt_tokens FROM runs ORDER BY stored_at") == [11, 12, 13]
    assert rows(store, "SELECT count(*) FROM log_setups") == [1]


def test_equal_bytes_with_another_commit_and_time_are_another_measurement(store):
    statuses = [
        take(store, ONE_ROW, commit=f"c{night}", at=f"2026-03-0{night}").read[0] for night in (1, 2, 2, 1)
    ]
    assert [(one.status, one.warnings) for one in statuses] == [("new", [])] * 2 + [("known", [])] * 2
    assert rows(store, "SELECT commit FROM runs ORDER BY measured_at") == ["c1", "c2"]


def test_equal_timestamped_lines_are_one_measurement_whatever_the_commit(store):
    for night in (1, 2):
        take(store, dump(1), commit=f"c{night}", at=f"2026-03-0{night}")
    assert rows(store, "SELECT commit FROM runs") == ["c1"]


def test_rounded_figures_with_another_label_can_be_held(store):
    take(store, timings() * 2, label="before")
    intake = take(store, timings() * 2, ONE_ROW, label="after", hold=ASKING)
    assert "look stored already" in intake.held[0].reason
    assert rows(store, "SELECT label FROM runs ORDER BY stored_at") == ["before", "before", "after"]
    assert not take(store, timings() * 2, label="before", hold=ASKING).held


@pytest.mark.parametrize(
    ("again", "cause"),
    [
        (f"Very slow\n{GROWING}", "duplicate"),
        (f"Very slow\n{GROWING}{timings()}", "overlap"),
    ],
)
def test_runs_that_look_stored_already_are_held_or_added_with_a_warning(store, again, cause):
    assert [one.cause for one in take(store, f"Too slow\n{GROWING}", again, hold=ASKING).held] == [cause]
    assert [one.cause for one in take(store, again, hold=ASKING).held] == [cause]
    assert rows(store, "SELECT count(*) FROM runs") == [3]
    assert "look stored already: test.log has 3 runs" in take(store, again).read[0].warnings[0].message


def test_one_rounded_figure_that_is_equal_by_chance_is_no_duplicate(store):
    texts = [f"{ONE_ROW}decode,64,{tps}\ndecode,32,{tps + 1}\n" for tps in (41, 43)]
    assert not take(store, *texts, hold=ASKING).held


def test_equal_figures_on_another_device_are_no_duplicate(store):
    texts = [f"# roofwatch: device={device}\n{ONE_ROW}" for device in ("T4", "L4")]
    assert not take(store, *texts, hold=ASKING).held


def test_logs_without_a_name_of_their_own_are_titled_for_what_ran_and_when(store):
    flags = {"model": "Phi-2", "device": "T4", "at": "2026-03-01T10:30"}
    take(store, timings(prompt=11), timings(prompt=12), name=PASTED, **flags)
    take(store, timings(prompt=13), timings(prompt=14), name="nightly", **flags)
    about = "Phi-2 on T4, 2026-03-01 10:30 UTC"
    titles = [about, f"{about} (2)", "nightly", f"nightly: {about}"]
    assert rows(store, "SELECT title FROM logs ORDER BY stored_at") == titles


def test_renaming_changes_no_guess_and_takes_no_other_logs_name(store):
    one, other = take(store, timings(), ONE_ROW, name="Llama-3-8B.log").log_ids
    rename_log(store, one, " Qwen3-4B  again ")
    take(store, timings() * 2)
    assert rows(
        store, f"SELECT DISTINCT title, model FROM logs JOIN runs USING (log_id) WHERE log_id = '{one}'"
    ) == [("Qwen3-4B again", "Llama-3-8B")]
    with pytest.raises(UnusableInput, match="Another log"):
        rename_log(store, other, "Qwen3-4B again")
