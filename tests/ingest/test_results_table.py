"""The results table as people and spreadsheets save it. All inputs are constructed."""

from datetime import UTC, datetime

import pytest

from tests.logs import read

SAVED = {
    "clean": "phase,tokens,tokens_per_second,at\nprefill,2048,1234.5,2026-03-14\ndecode,64,9.25,2026-03-02\n",
    "german": "phase;tokens;tokens_per_second;at\nprefill;2.048;1.234,5;14.03.2026\ndecode;64;9,25;02.03.2026\n",
    "american": 'phase,tokens,tokens_per_second,at\nprefill,"2,048","1,234.5",3/14/2026\ndecode,64,9.25,3/2/2026\n',
    "titled": (
        "Nightly,,,\n,,,\nPhase,Tokens,Tokens per second,At\n"
        "Prefill,2048,1234.5,14 Mar 2026\n,,,\n DECODE ,64,9.25,2 March 2026"
    ),
    "tabs": "at\tphase\ttokens\ttokens_per_second\r46095\tpp\t2048\t1234.5\r46083\ttg\t64\t9.25\r",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_every_spelling_gives_the_same_runs(text):
    log = read(text)
    assert [(run.prompt_tokens, run.prefill_tps or run.decode_tps, run.at) for run in log.runs] == [
        (2048, 1234.5, datetime(2026, 3, 14, tzinfo=UTC)),
        (None, 9.25, datetime(2026, 3, 2, tzinfo=UTC)),
    ]
    assert not log.warnings


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("decode,9.5,3/2/2026", "the day or the month first"),
        ("decode,fast,", "not a number"),
        ("decode,0,", "above zero"),
        ("training,9.5,", "neither prefill nor decode"),
        ("decode,9,5,2026-03-02", "more cells than the header"),
    ],
)
def test_a_bad_row_is_named_and_the_others_stay(row, cause):
    log = read(f"phase,tokens_per_second,at\n{row}\ndecode,7.5,\n")
    assert [run.decode_tps for run in log.runs] == [7.5]
    assert [(warning.line, cause in warning.message) for warning in log.warnings] == [(2, True)]


def test_the_optional_columns():
    heads = "phase,tokens_per_second,depth,year,flash_attention,device_count,commit"
    (run,) = read(f"{heads}\ndecode,9,4096,2024,no,2,abc\n").runs
    assert (run.depth, run.runtime_year, run.commit) == (4096, 2024, "abc")
    assert (run.setup.settings.flash_attention, run.setup.device_count) == (False, 2)


def test_a_missing_column_is_named():
    (warning,) = read("model,device,phase,speed\nPhi-2,T4,decode,9\n").warnings
    assert "tokens_per_second" in warning.message


def test_llama_benchs_csv_as_a_spreadsheet_saves_it():
    (run,) = read("n_prompt;n_gen;model_n_params;avg_ts\n2.048;0,0;8.030.261.248;5.123,25\n").runs
    assert (run.prompt_tokens, run.prefill_tps, run.setup.params_b) == (2048, 5123.25, 8.030261248)
