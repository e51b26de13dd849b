"""Text that comes again: a retry adds nothing, a second measurement is kept, and no stored run changes.

All logs here are constructed.
"""

import io
import random

import pytest

from ingest.edits import Edit
from ingest.sources import Unpacker
from ingest.store.database import Store
from ingest.store.edits import edit
from ingest.store.logs import delete_logs, take_in
from ingest.store.rereading import read_again
from tests.logs import request, summary

ROUNDED = "phase,tokens,tokens_per_second\ndecode,128,40.1\n"
STAMPED = summary(prefix="11-06 16:20:01.312 1 2 I ExecuTorch: ")
_draw = random.Random(0)
REQUESTS = [request(task, _draw.gauss(400, 4), _draw.gauss(25, 0.3)) for task in range(30)]
PRECISE = "".join(REQUESTS[:3])


@pytest.fixture
def store():
    return Store(None)


def send(store, *texts, time_unit=None, **flags):
    sources = (one for text in texts for one in Unpacker().sources("test.log", io.BytesIO(text.encode())))
    return take_in(store, sources, Edit.typed(**flags), time_unit).read[-1]


def stored(store, column="decode_tps", table="runs"):
    with store.reading() as cursor:
        rows = cursor.execute(f"SELECT {column} FROM {table} ORDER BY stored_at, line").fetchall()
    return [value for (value,) in rows]


def observed(start_ms, decode_ms=2000):
    return (
        f'PyTorchObserver {{"prompt_tokens":20,"generated_tokens":60,"inference_start_ms":{start_ms},'
        f'"prompt_eval_end_ms":{start_ms + 100},"inference_end_ms":{start_ms + 100 + decode_ms}}}\n'
    )


@pytest.mark.parametrize("flag", ["machine", "commit", "at", "label", "device", "model"])
def test_equal_rounded_figures_with_another_flag_are_another_measurement(store, flag):
    statuses = [send(store, ROUNDED, **{flag: f"2026-03-0{day}"}).status for day in (1, 2, 2, 1)]
    assert statuses == ["new", "new", "known", "known"]
    values = stored(store, "measured_at::DATE::VARCHAR" if flag == "at" else flag)
    assert values == ["2026-03-01", "2026-03-02"]


@pytest.mark.parametrize(("text", "flag"), [(PRECISE, "commit"), (PRECISE, "machine"), (STAMPED, "machine")])
def test_precise_text_from_another_occasion_is_kept_with_a_warning(store, text, flag):
    first, second, _ = (send(store, text, **{flag: value}) for value in "abb")
    read_again(store)
    assert "added as a second measurement" in second.warnings[0].message
    assert stored(store, flag) == ["a"] * first.added["runs"] + ["b"] * first.added["runs"]


@pytest.mark.parametrize(("text", "flag"), [(PRECISE, "device"), (PRECISE, "label"), (STAMPED, "commit")])
def test_lines_that_identify_their_runs_are_not_relabelled_or_doubled(store, text, flag):
    first, again = (send(store, text, **{flag: value}) for value in "ab")
    assert f"with the {flag} “a”. Nothing was added or changed" in again.warnings[0].message
    assert stored(store, flag) == ["a"] * first.added["runs"]


def test_a_flag_fills_a_gap_and_replaces_nothing_that_the_log_says(store):
    text = f"# roofwatch: device=T4\n{ROUNDED}"
    send(store, text)
    assert [send(store, text, **flags).status for flags in ({"device": "L4"}, {"model": "Phi-2"})] == [
        "known",
        "updated",
    ]
    assert stored(store, "device || model") == ["T4Phi-2"]


def test_a_retry_after_a_correction_adds_nothing(store):
    edit(store, [send(store, ROUNDED, machine="rgi", commit="0123abcd").log_id], Edit(machine="rig"))
    for machine, commit in (("rgi", "0123abcd"), ("rig", "0123abcd"), ("RIG", "0123abcdef99"), ("", "")):
        assert send(store, ROUNDED, machine=machine, commit=commit).status == "known"
    assert stored(store, "machine") == ["rig"]


def test_each_machines_copy_grows_by_itself(store):
    for text in (ROUNDED, f"{ROUNDED}decode,128,39\n", ROUNDED):
        for machine in "ab":
            send(store, text, machine=machine)
    send(store, f"{ROUNDED}decode,128,41\n", machine="c")
    assert stored(store, "machine || decode_tps") == ["a40.1", "b40.1", "a39.0", "b39.0", "c40.1", "c41.0"]


def test_a_log_that_several_machines_append_to(store):
    for count, machine in enumerate("aba", start=1):
        send(store, "".join(REQUESTS[: 2 * count]), machine=machine)
    assert stored(store, "machine") == list("aabbaa")


def test_a_growing_log_that_has_not_grown_is_no_new_night(store):
    for rows, commit in ((0, "a"), (1, "b"), (1, "c")):
        receipt = send(store, ROUNDED + "decode,128,40.1\n" * rows, commit=commit)
    assert (stored(store, "commit"), len(receipt.warnings)) == (["a", "b"], 1)


def test_another_unit_changes_no_stored_time(store):
    table = "rms-norm:\n   size  Triton\n0   128    1.55\n1   256    2.55\n"
    send(store, table, time_unit="ms")
    for text in (table, f"{table}2   512    3.55\n"):
        assert "stay in ms" in send(store, text, time_unit="us").warnings[0].message
    assert stored(store, "time_ms", "kernels") == [1.55, 2.55, 3.55]


@pytest.mark.parametrize("copy", [ROUNDED.replace("\n", "\r\n"), f"\n{ROUNDED}\n", ROUNDED.rstrip()])
def test_other_line_endings_make_no_other_log(store, copy):
    send(store, ROUNDED)
    assert (send(store, copy, label="a").status, stored(store, "label")) == ("updated", ["a"])
    assert send(store, copy, label="a", machine="b").status == "updated"
    assert send(store, copy, machine="c").status == "new"


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_tails_count_once_wherever_they_are_cut(store, seed):
    lines, draw = "".join(REQUESTS).splitlines(keepends=True), random.Random(seed)
    tails = ["".join(lines[: draw.randrange(60, 70)]), "".join(lines[draw.randrange(30, 40) : 115])]
    tails.append("".join(lines[draw.randrange(90, 100) :]))
    draw.shuffle(tails)
    whole = Store(None)
    send(whole, "".join(lines))
    for batch in [tails] if seed % 2 else [[tail] for tail in tails]:
        send(store, *batch, commit=f"sent-{len(batch[0])}")
    figures = "[prefill_tps, decode_tps]"
    assert sorted(stored(store, figures)) == sorted(stored(whole, figures))


def test_a_thread_and_one_of_its_logs(store):
    log = "".join(REQUESTS[5:8])
    thread = send(store, f"Before:\n{PRECISE}\nAfter:\n{log}\nAny idea?")
    again = send(store, log)
    assert (again.added["runs"], again.looks_stored) == (0, False)
    assert "count once" in again.warnings[0].message
    assert send(store, log + REQUESTS[8]).added["runs"] == 1
    read_again(store)
    assert len(stored(store)) == 7
    delete_logs(store, [thread.log_id])
    assert len(stored(store)) == 4


@pytest.mark.parametrize(("stored_requests", "added"), [(3, 0), (300, 1)])
def test_one_request_proves_less_among_many_of_its_size(store, stored_requests, added):
    draw, once = random.Random(1), request(7, 512_000 / 128.37, 128_000 / 1024.61)
    others = (request(task, draw.gauss(4000, 40), draw.gauss(125, 1)) for task in range(stored_requests))
    send(store, "".join(others) + once)
    assert send(store, once).added["runs"] == added


def test_a_run_that_gives_its_own_time_counts_once(store):
    start_ms = 1_731_975_765_720
    send(store, f"Before:\n{observed(start_ms)}After:\n{observed(start_ms + 9000)}")
    log = observed(start_ms + 4000) + observed(start_ms + 9000) + observed(start_ms, decode_ms=2100)
    assert send(store, log).added["runs"] == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"{ROUNDED}decode,128,40.2\ndecode,128,40.3\n",) * 2,
        (summary(decode_ms=1777) + summary(decode_ms=1779),) * 2,
        (request(1, 4000, 123.45) * 20,) * 2,
        (PRECISE + REQUESTS[3], PRECISE + REQUESTS[4]),
        (f"# roofwatch: device=T4\n{PRECISE}", f"# roofwatch: device=L4\n{PRECISE}"),
        (f"# roofwatch: commit=a\n{PRECISE}", f"# roofwatch: commit=b\n{PRECISE}"),
    ],
)
def test_figures_that_may_be_equal_by_chance_are_all_kept(store, first, second):
    count = send(store, first).added["runs"]
    assert send(store, f"Again\n{second}").added["runs"] == count > 0


@pytest.mark.parametrize("flag", ["machine", "commit", "at"])
def test_equal_figures_in_other_text_are_what_their_sender_says(store, flag):
    for day in (1, 2):
        assert send(store, f"Day {day}\n{PRECISE}", **{flag: f"2026-03-0{day}"}).added["runs"] == 3


def test_equal_pushes_from_two_machines(server, store_path):
    server.start()
    for machine in "abb":
        server.push(ROUNDED.encode(), machine=machine).raise_for_status()
    assert stored(Store(store_path), "machine") == ["a", "b"]
