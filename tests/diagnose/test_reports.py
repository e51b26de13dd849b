"""Whole reports, and the answer that a maintainer would post. Their prose is invented."""

import pytest

from roofwatch import check
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.claims import ClaimReader
from tests.logs import SAMPLES, timings

MODEL = "Llama-3-8B Q4_K_M"
SCREEN_LINES = 24


@pytest.mark.parametrize(
    "text",
    [
        f"Slower than expected: {MODEL} on an RTX 3090",
        f"I don't have an RTX 4090, only a 3090. {MODEL}:",
        f"My friend's 4090 is faster. On my 3090, {MODEL} gives",
        f"{MODEL}, tested on a 3090 only. I have no access to an RTX 5090.",
        f"I sold the 4090 and run {MODEL} on a 3090 now.",
        f"{MODEL} on a GeFroce RTX 3090. Should I buy a 5090?",
        f"Followed the README on an RTX 3090, with {MODEL}.",
        f"I borrowed my flatmate's RTX 3090 for {MODEL}.",
        f"{MODEL} on an RTX 3090 with the official cooler.",
        f"我用RTX3090跑{MODEL}。朋友的4090快很多。",
        f"RTX 3090\n{MODEL}   24 GB   200 W   6.7 GB   10%",
        f"Bei mir läuft {MODEL} auf einer RTX 3090.",
        "Llamma-3-8B Q4_K_M on an RTX 3090",
        "Now I'm on Stheno-8B-Q4_K_M.gguf (a Llama 3 8B fine-tune), with an RTX 3090.",
    ],
)
def test_the_writers_own_names_are_taken(text):
    (run,) = check(f"{text}\n{timings(3000, 100)}").runs
    assert (run.model, run.quant, run.device) == ("Llama-3-8B", "Q4_K_M", "NVIDIA GeForce RTX 3090")


@pytest.mark.parametrize(
    ("text", "devices"),
    [
        (f"I upgraded from a 3060 to a 3090, and {MODEL} went from 55 t/s to 130 t/s.", ["3060", "3090"]),
        (f"My 3060 gets 58 t/s with {MODEL}. On my phone it's 3 t/s.", ["3060", None]),
        (f"{MODEL}: 9 t/s on CPU (Ryzen 7 7700) and 130 t/s on my 3090.", ["7700", "3090"]),
        (f"I have a 4090 in my desktop and an M1 MacBook Air. On the laptop {MODEL} does 12 t/s.", ["M1"]),
        (f"My 3060 gets 58 t/s with {MODEL}. Grandma's toaster: 7 t/s.", ["3060", None]),
        (f"{MODEL} on my 3060: 56 t/s.\nI used to run it on a GTX 1070, at 24 t/s.", ["3060", "1070"]),
        (f"树莓派5 跑 {MODEL}。每秒 2.1 个 token", ["5"]),
        (f"Raspberry Pi 5, {MODEL}, 2.1 tokens/s. My 3080 does 100.", ["5"]),
        (f"It runs on a P40, and I connect from my M3 Max. {MODEL} gives 41 t/s.", ["P40"]),
    ],
)
def test_each_typed_speed_has_its_own_device(text, devices):
    assert [run.device and run.device.split()[-1] for run in check(text).runs] == devices


@pytest.mark.parametrize(
    "text",
    [
        "My 3090 does Qwen2.5 32B Q4_K_M at 33 t/s.",
        "llama-server -m Qwen2.5-32B-Q4_K_M.gguf -md Qwen2.5-0.5B-Q8_0.gguf\n3090, 65 t/s",
    ],
)
def test_no_other_word_passes_for_the_model(text):
    assert [(run.model, run.quant) for run in check(text).runs] == [("Qwen2.5-32B", "Q4_K_M")]


def test_guessed_weights_that_cannot_fit_are_not_called_normal():
    verdict = check("Llama 3.3 70B Q4_K_M gives me 17 t/s on a 3090.").verdict
    assert (verdict.status, "as if they fit" in verdict.headline) == ("not-judged", True)


def test_a_device_that_is_denied_is_not_judged():
    report = check(f"I don't have an RTX 4090. {MODEL}:\n{timings(300, 30)}")
    assert (report.runs[0].device, report.verdict.status) == (None, "not-judged")


@pytest.mark.slow
def test_every_device_and_model_of_the_catalog_is_spotted():
    known = UserCatalog()
    reader = ClaimReader(known)

    def spotted(name, subject):
        return [
            one.name for one in reader.claims_in(f"It is slow with {name}, why?") if one.subject == subject
        ]

    missed = [
        one.name
        for one in known.catalog.devices
        if [known.find_device(name).candidates for name in spotted(one.name, "device")]
        != [known.find_device(one.name).candidates]
    ]
    missed += [one.name for one in known.catalog.models if spotted(one.name, "model") != [one.name]]
    assert missed == []


def test_an_alias_is_found_in_a_sentence(roofwatch, tmp_path):
    assert roofwatch("alias", "device", "bigbox", "RTX 4090").status == 0
    (tmp_path / "report.txt").write_text(f"On bigbox I get 130 t/s with {MODEL}.")
    (run,) = roofwatch("check", tmp_path / "report.txt", "--json").json["runs"]
    assert run["device"] == "NVIDIA GeForce RTX 4090"


def test_physics_rules_out_and_never_picks():
    def model_of(text):
        return check(text).runs[0].model

    assert (
        model_of("Llama-3.1-405B and Llama-3.2-1B are both Q4_K_M. My Pixel 8 does 9 t/s.") == "Llama-3.2-1B"
    )
    # The slow rate would look healthy on the weaker card.
    assert check(f"I own a GTX 1060 and a 3090. {MODEL} gives me 20 t/s.").runs[0].device is None


def test_a_verdict_that_rests_on_a_guess_says_so_first():
    verdict = check(f"I get 12 t/s with {MODEL} on a 4090.").verdict
    assert verdict.status == "slow"
    assert verdict.headline.startswith(f"If this is {MODEL} on an NVIDIA GeForce RTX 4090, decode")
    assert "the device from “4090”" in " ".join(verdict.assumes)


def test_a_verdict_about_given_names_supposes_nothing():
    verdict = check("I get 12 t/s.", model="Llama-3-8B", quant="Q4_K_M", device="RTX 4090").verdict
    assert verdict.headline.startswith("Decode runs at 12.0 tokens/s")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"I get 0.8 tokens/s with {MODEL} on my GPU", "slow"),
        (f"I get 60 tokens/s with {MODEL} on my GPU", "not-judged"),
        ("vLLM gives me 0.8 tokens/s with Llama-3-8B.", "slow"),
        ("I get 4 t/s with Llama-3-8B on a 4090.", "slow"),
        ("I get 160 t/s with Llama-3-8B on a 4090.", "normal"),
        ("I get 55 t/s with Llama-3-8B on a 4090.", "not-judged"),
        ("I get 0.1 t/s.", "not-judged"),
    ],
)
def test_a_run_is_judged_against_all_that_it_could_be(text, status):
    assert check(text).verdict.status == status


def test_a_setting_raises_its_cause_with_no_timing():
    report = check("It is slow.\n\n    llama-server -m m.gguf -fa on -ctk q8_0 -ctv q4_0\n")
    assert [finding.rule for finding in report.findings] == ["attention-on-cpu"]


def test_a_flag_that_is_only_talked_about_is_not_in_use():
    report = check(f"I get 160 t/s with {MODEL} on a 4090. Should I try -ngl 10?")
    assert (report.verdict.status, report.findings) == ("normal", [])


def test_a_fix_comes_in_the_runtimes_flags_with_its_gain():
    (finding,) = check(f"{MODEL} gives me 12 t/s on my RTX 4090 with -ngl 10").findings
    assert "`-ngl 99`" in finding.next_step
    assert "times as fast" in finding.next_step


def executorch_thread():
    before, after = ((SAMPLES / f"executorch-qnn-{side}.log").read_text() for side in ("before", "after"))
    return (
        "# Speed up the static Llama graph\n\nThe sum operator now stays in 8bit.\n\n"
        "user1 commented:\nI tried Llama 3.2 1B on my OnePlus 12.\n\n"
        f"without this pr\n```\n{before}```\nwith this pr\n```\n{after}```\nOnly the last conv runs in 16a8w.\n"
    )


def test_the_executorch_thread_leads_with_its_gain():
    """Its timings are those of the two samples."""
    report = check(executorch_thread())
    assert report.verdict.headline.startswith(
        "Decode goes from 52.9 tokens/s (“without this pr”) to 62.5 (“with this pr”): +18%."
    )
    assert [run.quant for run in report.runs] == [None, None]


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        (f"Before:\n{timings(900, 60)}After:\n{timings(900, 30)}", "(“Before”) to 30.0 (“After”)"),
        ("v0.6.2: 30 t/s\nv0.5.7: 60 t/s", "(“v0.5.7”) to 30.0 (“v0.6.2”)"),
        (
            f"Before:\n{timings(900, 60)}After:\n{timings(900, 29)}{timings(900, 30)}{timings(900, 31)}",
            "(“Before”) to 30.0 (“After”)",
        ),
    ],
    ids=["captions", "versions, the newer first", "one good run against several bad"],
)
def test_the_reporters_comparison_needs_no_names(text, sides):
    verdict = check(text).verdict
    assert verdict.status == "slow"
    assert verdict.headline.lower().startswith(
        f"decode goes from 60.0 tokens/s {sides}: -50%".lower().replace("-", "\N{MINUS SIGN}")
    )


@pytest.mark.parametrize(
    "name", ["llama-cpp-too-many-threads.log", "llama-server-requests.log", "constructed-vllm-sweep.log"]
)
def test_the_answer_fits_one_screen_and_the_rest_is_behind_a_flag(roofwatch, name):
    brief, whole = (roofwatch("check", SAMPLES / name, *flags).out for flags in ((), ("--explain",)))
    assert len(brief.splitlines()) <= SCREEN_LINES < len(whole.splitlines())


def test_a_server_shares_each_token_among_its_gpus():
    (run,) = check("With 4x 3090 and vLLM I get 36 t/s on Qwen2.5 72B AWQ.").runs
    assert (run.device, run.device_count) == ("NVIDIA GeForce RTX 3090", 4)
