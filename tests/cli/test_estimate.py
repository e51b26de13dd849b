"""What `roofwatch estimate` says."""

import re

import pytest

LLAMA = ("estimate", "--model=Llama-2-7B", "--quant=Q4_0")


def test_a_layers_time_and_each_operators_share_of_it_add_up(roofwatch):
    decode = roofwatch(*LLAMA, "--device=T4", "--json").json["decode"]
    in_layers = [operator for operator in decode["operators"] if operator["layers"]]
    assert sum(operator["layer_share"] for operator in in_layers) == pytest.approx(1)
    assert sum(operator["layer_ms"] for operator in in_layers) == pytest.approx(decode["layer_ms"])


def test_times_take_units_that_suit_and_assumptions_are_said_once(roofwatch):
    text = roofwatch(*LLAMA, "--device=RTX 4090", "--device=T4", "--cache-type=q8_0", "--explain").out
    assert text.startswith("Llama-2-7B Q4_0 is fastest on")
    assert re.search(r"the mean layer takes [0-9.]+ µs", text)
    assert "0.0000" not in text
    assert "Settings: q8_0 K cache, q8_0 V cache." in text
    assert text.count("Flash attention is taken to be on") == 1


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        (("--device=M4 Max", "--backend=cuda"), "needs hardware from NVIDIA"),
        (("--device=H200", "--prompt-tokens=131072"), "made for a context of 4,096 tokens"),
        (("--device=T4", "--sequences=64"), "Does not fit"),
    ],
)
def test_what_cannot_run_is_said(roofwatch, flags, warning):
    assert warning in roofwatch(*LLAMA, *flags).out
    assert warning in roofwatch(*LLAMA, *flags, "--json").json["warnings"][0]


def test_a_server_under_load_leads_with_its_throughput(roofwatch):
    flags = ("estimate", "--model=Qwen3-32B", "--quant=FP8", "--device=H100 SXM", "--concurrency=32")
    tps = roofwatch(*flags, "--json").json["load"]["expected_tps"]
    assert f"about {tps:,.0f} tokens/s for 32 clients" in roofwatch(*flags).out.splitlines()[0]


def test_the_answer_is_a_few_lines_and_explain_adds_the_rest(roofwatch):
    brief, explained = (roofwatch(*LLAMA, "--device=T4", *flags).out for flags in ((), ["--explain"]))
    assert len(brief.splitlines()) <= 8
    assert brief.splitlines()[0] == explained.splitlines()[0]
    assert "under a ceiling of" in brief
    assert ["Arithmetic" in text for text in (brief, explained)] == [False, True]


@pytest.mark.parametrize(
    ("acceptance", "words"), [(0.9, "Drafting pays"), (0, "so turn it off (omit `--spec-type`")]
)
def test_it_says_whether_drafting_pays(roofwatch, acceptance, words):
    setup = ("estimate", "--model=Qwen3.5-27B", "--quant=Q4_K_M", "--device=RTX 3090")
    flags = (*setup, "--draft=mtp", f"--acceptance={acceptance}")
    plain, drafted = (roofwatch(*each, "--json").json for each in (setup, flags))
    assert words in " ".join(roofwatch(*flags).out.split())
    assert plain["draft"] is None
    assert drafted["draft"]["accept_length"] == pytest.approx(1 + 3 * acceptance)
    gain = drafted["decode"]["expected_tps"] / plain["decode"]["expected_tps"]
    assert drafted["draft"]["gain"] == pytest.approx(gain)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--draft=mtp"], "--acceptance 0.7"),
        (["--acceptance=0.5"], "Say what drafts"),
        (["--draft=mtp", "--acceptance=70"], "0 to 1"),
        (["--draft=mtp", "--acceptance=nan"], "0 to 1"),
        (["--draft=ngram", "--acceptance=0.5", "--draft-tokens=0"], "1 to 256"),
        (["--draft=mpt", "--acceptance=0.5"], "mpt"),
        (["--draft=mtp", "--acceptance=0.5", "--no-kv-cache"], "with a KV cache"),
    ],
)
def test_drafts_that_cannot_be_predicted_are_refused(roofwatch, flags, words):
    outcome = roofwatch(*LLAMA, "--device=T4", *flags, "--json")
    assert words in outcome.json["error"]
