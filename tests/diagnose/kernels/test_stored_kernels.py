"""Kernel timings from a log to what is shown and shared."""

import json

import pytest

from ingest.store.database import Store
from roofwatch.diagnose.kernels import judgement
from roofwatch.diagnose.kernels.outline import outline_of
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.kernels.benchmarks import kernel_blocks
from tests.logs import CAPTURES

PROMPTS = (
    "Summarise Zorblax's top-secret pricing memo: 3 lines",
    "Zorblax-bound memo, part two\n请总结这份备忘录",
)
IDS = [f"test_reply[{prompt.encode('unicode_escape').decode()}-fused-8]" for prompt in PROMPTS]
WITH_PROMPTS = {
    "json": json.dumps(
        {
            "benchmarks": [
                {"name": id_, "group": f"prompt={text}", "params": {"p": text}, "stats": {"median": 1.5}}
                for id_, text in zip(IDS, PROMPTS, strict=True)
            ]
        },
        indent=1,
    ),
    "short json": json.dumps(
        {
            "benchmarks": [
                {"name": f"test_reply[{text}]", "params": {"prompt": text}, "stats": {"median": 1.5}}
                for text in ("Zorblax", "Zorblax memo")
            ]
        }
    ),
    "table": "Name (time in s)  Median  Rounds\n" + "".join(f"{id_}  1.5000  5\n" for id_ in IDS),
    "csv": f'name,param:p,median\n"t.py::{IDS[0]}",{PROMPTS[0]},1.5\n"t.py::{IDS[1]}",x,1.5\n',
    "printed table": "| prompt | n | time (ms) |\n|--|--|--|\n| Zorblax memo | 8 | 1.5 |\n| Zorblax | 8 | 2.5 |\n",
    "script": "Namespace(seq_len=8, text='Read the Zorblax memo')\neager: 1.5 ms\nfused: 2.5 ms (Zorblax)\n",
    "chat": "n=8\nZorblax memo says launch slips until spring: 1.5 ms\nZorblax memo says price drops by half: 2.5 ms\n",
}


@pytest.mark.parametrize("text", WITH_PROMPTS.values(), ids=WITH_PROMPTS)
def test_prompts_stay_out_of_all_that_is_shared(roofwatch, tmp_path, store_path, text):
    (tmp_path / "log.txt").write_text(text)
    kernels = roofwatch("check", tmp_path / "log.txt", "--json").json["kernels"]
    assert len({str((kernel["variant"], kernel["params"])) for kernel in kernels}) == 2
    roofwatch("ingest", tmp_path / "log.txt")
    shown = repr(kernel_blocks(diagnosis_of(Workspace.of(Store(store_path)))))
    assert "1.5" in shown
    assert not any(word in f"{kernels} {shown}" for word in ("Zorblax", "memo ", "u8bf7"))


@pytest.mark.parametrize(
    ("name", "turn"),
    [("kernels-two-test-functions.txt", "8 and 32"), ("kernels-size-ids-1k.txt", "2 and 1,000")],
)
def test_a_crossover_is_found_however_the_tests_are_laid_out(roofwatch, name, turn):
    findings = roofwatch("check", CAPTURES / name, "--json").json["findings"]
    assert [turn in each["message"] for each in findings if each["rule"] == "kernel-crossover"] == [True]


def test_pages_judge_the_newest_logs_and_any_that_a_link_names(roofwatch, store_path, monkeypatch):
    monkeypatch.setattr(judgement, "NEWEST_TIMINGS", 20)
    for name in ("kernels-same-test-first.txt", "kernels-size-ids-1k.txt", "kernels-two-test-functions.txt"):
        roofwatch("ingest", CAPTURES / name)
    workspace = Workspace.of(Store(store_path))
    newest = diagnosis_of(workspace)
    assert [subject.title for subject in outline_of(newest.kernels).subjects] == [
        "test_search",
        "test_lookup",
    ]
    left_out = newest.judgement.gaps[0]
    assert (left_out.subject, left_out.count) == ("1 older log", 12)
    (oldest,) = workspace.rows("SELECT id, log_id FROM kernels WHERE name = 'test_sum' ORDER BY id LIMIT 1")
    linked = judgement.judge_kernels(newest.measured, newest_only=True, with_logs=[oldest["log_id"]])
    assert outline_of(linked).holding[oldest["id"]].title == "test_sum"
    assert len(diagnosis_of(workspace, most_setups=None).kernels.results.benchmarks) == 3
