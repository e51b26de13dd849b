"""Keys, tokens and passwords never become part of a record. All of them here are made up."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.masking import MARK, masked
from tests.dashboard.test_api import client
from tests.logs import ROOT, read, timings

KEY = "CANARY0123456789abcdefghij"
SECRETS = [
    *(f"{start}{KEY}" for start in ("hf_", "sk-", "sk-proj-a_b-", "ghp_", "HF_TOKEN=", "token=")),
    *("api_key=sk-CANARY", "password=CANARY", "ada:CANARY@db", "https://CANARY:p@CANARY@db.example/x"),
]


def benchmarks(*cases, params=None):
    tests = [
        {"name": f"test_call[{case}]", "params": params and params(case), "stats": {"median": 0.001}}
        for case in cases
    ]
    return json.dumps({"machine_info": {}, "benchmarks": tests}, indent=4)


@pytest.mark.parametrize(
    "text",
    [
        *SECRETS,
        *("vllm serve m --api-key CANARY --port 1", "--password 'a CANARY'", f"--token {KEY}"),
        *("{'api_key': ['CANARY']}", '{"log": "{\\"secret\\": \\"CANARY\\"}"}', "password: CANARY"),
        *(f"Authorization: Bearer {KEY}", f"https://x.example/m.gguf?sig={KEY}", "AKIACANARY0123456789"),
        *(f"https://{KEY}@github.com/a/b", f"https://hooks.slack.com/services/T0/B0/{KEY}"),
    ],
)
def test_a_secret_is_masked_once(text):
    hidden = masked(text)
    assert ("CANARY" in hidden, MARK in hidden, masked(hidden)) == (False, True, hidden)


@pytest.mark.parametrize(
    "text",
    [
        *("#token: 177, token usage: 0.00", "time_to_first_token=123.456789ms", "---Inter-token Latency----"),
        *("api_key=None, 'hf_token': None", '"eos_token": "<|im_end|>"', "per_token=fp8_e4m3fn", "token=128"),
        *("hf_DistilBertForMaskedLM", "sk-learn-RandomForestClassifier", "task-0123456789abcdefgh"),
        *("ada@box:~$ ./llama-bench", "qwen3:14b@localhost", "vllm:v0.9.1@sha256:0123", "cuda:0@fp16"),
        *("git@github.com:a/b", "pp512 @ d4096", "--api-key $API_KEY", "http://host:8080/@ada"),
        "cost:88.47ms@ada",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert masked(text) == text


def test_a_tables_columns_stay_in_place():
    row = f"test_call[hf_{KEY}]      1.25     2.50"
    assert masked(row).index("1.25") == row.index("1.25")


@given(st.lists(st.text("abcXYZ0189", min_size=24, max_size=40), min_size=2, max_size=2, unique=True))
def test_tests_that_differ_in_a_secret_stay_apart_and_keep_their_size(keys):
    one, other = read(benchmarks(*(f"sk-{key}-512" for key in keys))).kernels
    assert one.variant != other.variant
    assert one.params == other.params == {"size": 512}


def test_a_password_is_known_by_its_arguments_name():
    log = read(benchmarks("8-CANARY-a", "8-CANARY-b", params=lambda case: {"n": 8, "password": case[2:]}))
    said = [one.model_dump_json() + " ".join(part.text for part in one.sources) for one in log.kernels]
    assert (len({one.variant for one in log.kernels}), "CANARY" in str(said)) == (2, False)


def test_none_reaches_a_shared_answer(roofwatch, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "ids.json").write_text(benchmarks(*SECRETS))
    (folder / f"run?token={KEY}").write_text(f"# roofwatch: hf_{KEY} label=ada:CANARY@db\n{timings()}")
    (folder / "dated.csv").write_text(
        f"at,label,phase,tokens_per_second\n2026-01-01 10:00:00,hf_{KEY},decode,9\n"
    )
    paths = (folder, ROOT / "tests" / "fixtures" / "faults" / "made-test-ids.json")
    roofwatch("ingest", *paths, "--machine", "ada:CANARY@rig")
    roofwatch("report", "-o", tmp_path / "report.html")
    roofwatch("export", tmp_path / "out", "--format", "csv")
    said = [
        *(roofwatch("check", *paths, form).out for form in ("--markdown", "--json")),
        *(path.read_text() for path in (tmp_path / "report.html", tmp_path / "out" / "kernels.csv")),
        (tmp_path / "out" / "runs.csv").read_text(),
    ]
    assert [(MARK in text, "CANARY" in text) for text in said] == [(True, False)] * len(said)


def test_none_reaches_the_list_of_changes(roofwatch, tmp_path):
    (folder := tmp_path / "nights").mkdir()
    for night in range(26):
        time_s = (1 + night // 20) * (1 + night * 7 % 26 / 1000)
        (folder / f"{night}.json").write_text(benchmarks(f"hf_{KEY}").replace("0.001", str(time_s)))
    roofwatch("ingest", folder)
    said = client().get("/api/changes", params={"with": "markdown"}).text
    assert (MARK in said, "CANARY" in said) == (True, False)
