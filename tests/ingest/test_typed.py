"""Speeds that no parser reads. The reports here are constructed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.written import READ_BYTES
from tests.logs import figures, read, timings


def rates(text):
    return [(prefill, decode) for _, prefill, _, decode in figures(read(text))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I get 31.5 t/s with it.", [(None, 31.5)]),
        ("Prefill is 850 tok/s and decode 31 tok/s.", [(850, 31)]),
        ("I see 850 t/s prefill, 31 t/s generation.", [(850, 31)]),
        ("pp/tg: 850/31 t/s", [(850, 31)]),
        ("It takes 40 ms per token.", [(None, 25)]),
        ("Each output token costs 250 ms.", [(None, 4)]),
        ("It crawls at 2 seconds a token.", [(None, 0.5)]),
        ("It gives .8 t/s. Ouch.", [(None, 0.8)]),
        ("prompt 4 200 tokens/s, génération 130 tokens/s", [(4200, 130)]),
        ("Gemma: 35 t/s, prompt processing 1100 t/s.", [(1100, 35)]),
        ("Gemma: 45 t/s plugged in, 11 t/s on battery", [(None, 45), (None, 11)]),
        ("Vulkan vs CUDA: 100 vs 130 t/s", [(None, 100), (None, 130)]),
        ("My M2: 5 tokens/s in Docker. The app gets 28 tokens/s.", [(None, 5), (None, 28)]),
        ("Generated 500 tokens in 1 min 20 s", [(None, 6.25)]),
        ("A 20,000 token document took 12 seconds for a 300 token answer.", [(None, None)]),
        ("Gemma does 31 tokens a second, Llama about 48.", [(None, 31), (None, 48)]),
        ("Llama: 20,8 Token/s\nGemma: 12,6 Token/s", [(None, 20.8), (None, 12.6)]),
        ("Prompt 5120,4 t/s, Generierung 88,500 t/s", [(5120.4, 88.5)]),
        ("Prompt: 420,5 Token/s\nGenerierung: 1,024 Tokens in 12,800 s", [(420.5, 80)]),
        (
            "Modell;Prompt t/s;Generierung t/s\nLlama;5120,400;88,500\nGemma;812,100;9,250",
            [(5120.4, 88.5), (812.1, 9.25)],
        ),
        ("Prompt 5,120 t/s, generation 88.5 t/s, with -ts 1,1", [(5120, 88.5)]),
        ("I get 18-20 t/s.", [(None, 19)]),
        ("Ich bekomme nur 4,5 Token pro Sekunde.", [(None, 4.5)]),
        ("生成速度只有每秒 12.5 个 token", [(None, 12.5)]),
        ("- prompt eval: 1,204.5 tok/s\n- generation: 42.1 tok/s", [(1204.5, 42.1)]),
        ("- before: 42.1 t/s\n- after: 31.2 t/s", [(None, 42.1), (None, 31.2)]),
        ("Decode went from 42.1 to 31.2 t/s.", [(None, 42.1), (None, 31.2)]),
        ("Generated 128 tokens in 3.2 s", [(None, 40)]),
        ("eval_count: 300\neval_duration: 12000000000", [(None, 25)]),
    ],
)
def test_a_speed_is_read_with_its_phase(text, expected):
    assert rates(text) == expected
    assert {run.format for run in read(text).runs} == {"typed"}


@pytest.mark.parametrize(
    "text",
    [
        "I expected 90 t/s, but I get 12.5 t/s.",
        "I get 12.5 t/s, while my friend gets 90 t/s.",
        "The README claims 90 tok/s. I only get 12.5 tok/s.",
        "A 4090 is said to do 95.5 tok/s, yet mine gives 12.5 tok/s.",
        "I get 12.5 t/s, nowhere near 90 t/s.",
        "I get 12.5 t/s, which is 3 t/s slower.",
        "### Expected behavior\n90 tokens/s\n### Actual behavior\n12.5 tokens/s",
        "# Only 12 t/s\n\n- decode: 12.5 t/s",
        "Tokenizer: 90000 tokens/s\nDecode: 12.5 tokens/s",
    ],
)
def test_what_was_not_measured_or_is_said_twice_is_no_run(text):
    assert rates(text) == [(None, 12.5)]


ROWS = [["Build", "Prefill (t/s)", "Decode (t/s)"], ["stable", "850.5", "31.5"], ["nightly", "910.5", "29.5"]]
LAYOUTS = {
    "Markdown": lambda row: f"| {' | '.join(row)} |",
    "tabs": "\t".join,
    "aligned": lambda row: "".join(cell.ljust(18) for cell in row),
    "commas with spaces": ", ".join,
    "empty lines": lambda row: ",".join(row) + "\n",
    "semicolons": lambda row: ";".join(row).replace(".", ","),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [ROWS, list(zip(*ROWS, strict=True))], ids=["upright", "on its side"])
def test_any_table_is_read_by_its_headings(layout, rows):
    runs = read("\n".join(map(LAYOUTS[layout], rows))).runs
    assert [(run.label, run.prefill_tps, run.decode_tps) for run in runs] == [
        ("stable", 850.5, 31.5),
        ("nightly", 910.5, 29.5),
    ]


@pytest.mark.parametrize("cell", ["8500.5", "8,500.5", "8.500,5", "8 500,5", "8.5005E+03", "**8500.5**"])
def test_a_cell_is_read_in_any_spelling(cell):
    assert rates(f"Build\tPrefill (t/s)\nstable\t{cell}") == [(8500.5, None)]


def test_a_tables_prompts_and_its_average_are_left_out():
    log = read(
        "| Prompt | Eval Rate (Tokens/Second) |\n|---|---|\n| a secret | 31.5 tokens/s |\n| 2 | 32.5 tokens/s |\n"
        "|**Average Eval Rate**| 32.00 tokens/second |\n"
    )
    assert [run.decode_tps for run in log.runs] == [31.5, 32.5]
    assert not any("secret" in f"{run.label} {run.setup} {run.sources[0].text}" for run in log.runs)


@pytest.mark.parametrize(
    "text",
    [
        "step 100 | loss 2.913 | 18234 tok/s\nstep 200 | loss 2.701 | 18301 tok/s",
        "Device      tps    kB_read/s\nnvme0n1   45.20       812.33\nsda        2.10        10.00",
        "`--stream-rate` Replay speed (default: 30 tokens/s)",
        'The status bar shows the speed, e.g. "42 tok/s"',
        "Overclocking gained me 4 t/s.",
    ],
)
def test_other_text_gives_no_run(text):
    assert rates(text) == []


def test_a_known_tools_output_wins():
    runs = read(f"I only get about 27 t/s:\n{timings(400, 27.4)}").runs
    assert [run.format for run in runs] == ["llama.cpp"]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("I get 5-40 t/s.", "wide range"),
        ("decode: 31.5", "no unit"),
        ("Prompt 8.500 Token/s, Generierung 155 Token/s", "thousands"),
        (
            "Prompt 5,120 t/s, Generierung 88,5 t/s",
            "“5,120 t/s” was left out. It may be written with thousands",
        ),
        ("128 Tokens in 3,217 s", "thousands"),
    ],
)
def test_an_unclear_figure_is_asked_about(text, why):
    log = read(text)
    assert not log.runs
    assert [why in warning.message for warning in log.warnings] == [True]


def test_a_log_that_is_read_in_part_says_so():
    log = read("Decode: 31.5 tok/s\n" + ("." * 1023 + "\n") * (READ_BYTES // 1024 + 1))
    assert ["first 256 KiB" in warning.message for warning in log.warnings] == [True]


@given(
    st.integers(11, 99_999).map(lambda tenths: tenths / 10),
    st.sampled_from(["t/s", " t/s", " tok/s", " tokens/sec", " tokens per second", " TPS"]),
    st.sampled_from(["I get {}.", "decode: {}", "- **Generation**: {}", "Mine does about {} on a 3090."]),
)
def test_a_rate_keeps_its_value_in_any_wording(tps, unit, wording):
    assert rates(wording.format(f"{tps}{unit}")) == [(None, tps)]


@given(st.integers(16, 5000), st.integers(5, 9999).map(lambda tenths: tenths / 10))
def test_a_count_over_its_time_is_a_rate(tokens, seconds):
    (run,) = read(f"Generated {tokens} tokens in {seconds} s").runs
    assert (run.generated_tokens, run.decode_tps) == (tokens, pytest.approx(tokens / seconds))


PIECES = ["0", "12", "3.5", "1,2", "9e9", " t/s", " ms", " s", "/token", " tokens", "pp", "tg", " prefill"]
PIECES += [" decode", " to ", " in ", "|", "\t", "  ", "\n", ":", "-", "/", "±", "(", "I ", "每秒", "→"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_only_rates_that_are_positive_and_finite(text):
    for run in read(text).runs:
        given_tps = [tps for tps in (run.prefill_tps, run.decode_tps, run.blended_tps) if tps is not None]
        assert given_tps
        assert all(0 < tps < float("inf") for tps in given_tps)


@given(st.integers(1_000_000, 9_999_999), st.integers(100, 99_999), st.sampled_from(["", ".", " ", "\u202f"]))
def test_three_decimals_are_the_same_with_a_comma(prefill, decode, between_thousands):
    text = f"prefill: {prefill / 1000:_.3f} t/s\ndecode: {decode / 1000:.3f} t/s"
    with_commas = text.replace(".", ",").replace("_", between_thousands)
    assert rates(with_commas) == rates(text.replace("_", "")) != []
