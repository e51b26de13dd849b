"""An answer starts with slow, normal or not judged, and says how much was judged."""

import pytest

from estimator import estimate
from ingest import limits
from ingest.edits import Edit
from ingest.errors import OverLimit
from ingest.records.kinds import RUNS
from ingest.store.database import Store
from ingest.store.logs import take_in
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.present.answer import answer_about
from roofwatch.present.render.markdown import as_markdown
from roofwatch.server.draft import Draft
from tests.logs import ON_RTX_4090, header, timings

EXPECTED = estimate("Llama-3-8B", "Q4_K_M", "RTX 4090")
HEALTHY = timings(EXPECTED.prefill.expected_tps, EXPECTED.decode.expected_tps)
TOO_SHORT = timings(prompt=4, reply=4)


@pytest.fixture
def check(roofwatch, tmp_path):
    def printed(text, *flags):
        (tmp_path / "report.txt").write_text(text)
        return roofwatch("check", tmp_path / "report.txt", *flags).out

    return printed


@pytest.fixture
def workspace(store_path):
    return Workspace.of(Store(store_path))


@pytest.mark.parametrize(
    ("text", "flags", "label", "words"),
    [
        (HEALTHY, ON_RTX_4090, "Normal (1 of 1 run judged)", "as fast as expected"),
        (HEALTHY * 2 + TOO_SHORT, ON_RTX_4090, "Partly judged", "1 of 3 runs was not judged. Otherwise"),
        (HEALTHY + TOO_SHORT, ON_RTX_4090, "Not judged (1 of 2 runs)", "under 16 tokens"),
        (HEALTHY + TOO_SHORT * 2, ON_RTX_4090, "Not judged (2 of 3 runs)", "under 16 tokens"),
        (header(offloaded=5) + timings(300, 9), (), "Slow (1 of 1 run judged)", "layers"),
        (HEALTHY, (), "Not judged (1 run)", "Which model, quantisation and device was it?"),
        (HEALTHY, ON_RTX_4090[:4], "Not judged (1 run)", "Which device was it?"),
        (timings(8500, 900), ON_RTX_4090, "Not judged (1 run)", "ceiling"),
        ("It feels slow.", (), "Not judged", "No speed was found"),
    ],
    ids=range(9),
)
def test_the_first_line_gives_the_outcome_and_how_much_was_judged(check, text, flags, label, words):
    terminal = check(text, *flags).splitlines()[0]
    markdown = check(text, *flags, "--markdown").splitlines()[2]
    assert terminal.startswith(f"{label}: ")
    assert f"**{label}:**" in markdown
    assert words in terminal
    assert words in markdown


def test_normal_says_against_what(check):
    out = " ".join(check(HEALTHY, *ON_RTX_4090).split())
    assert all(words in out for words in ("is expected", "llama.cpp runs", "One published run"))


def test_runs_of_unknown_things_are_not_blended_into_a_median(check):
    assert "Decode runs at 8.00 to 50.0 tokens/s in 2 runs." in check(timings(900, 8) + timings(900, 50))


def test_a_guess_is_shown_with_its_words_until_the_user_overrules_it(check):
    report = f"On my 4090, Llama-3-8B Q4_K_M gives:\n{HEALTHY}"
    assert "the device from “4090”" in check(report)
    assert "the device from" not in check(report, "--device=RTX 3090")


def test_like_findings_are_one_card():
    text = "".join(header(offloaded=layers) + timings(300, 9) for layers in (5, 6, 7))
    answer = answer_about(Draft(text, UserCatalog()).diagnosis)
    assert not [card for card in answer.findings if "layers" in card.title]
    assert as_markdown(answer.reply).count("of 33 layers") == 3


def test_a_reply_is_short_and_holds_no_prose_path_or_flag_of_ours():
    text = f"My secret plan.\n$ llama-cli -m /home/ada/x.gguf -p 'a secret'\n{timings(20, 50)}"
    reply = as_markdown(answer_about(Draft(text, UserCatalog()).diagnosis).reply)
    assert "Which " in reply
    assert len(reply) < 1500
    assert not any(words in reply for words in ("secret", "ada", "--device", "<details>"))


@pytest.mark.parametrize("stored_before", ["", timings()], ids=["new", "grown"])
def test_a_draft_stores_nothing_until_it_is_kept_with_its_answers(workspace, roofwatch, stored_before):
    take_in(workspace.store, Draft(stored_before, UserCatalog()).sources())
    draft = Draft(timings() + timings(3000, 100), UserCatalog())
    first, _ = draft.diagnosis.measured.columns(RUNS, ["id"])["id"]
    draft.edit([first], Edit(device="RTX 4090"))
    assert len(roofwatch("logs", "--json").json["logs"]) == bool(stored_before)
    (log_id,) = take_in(workspace.store, draft.sources()).log_ids
    draft.repeat_edits(workspace.store, log_id)
    devices = roofwatch("sql", "SELECT device FROM runs ORDER BY line", "--json").json["rows"]
    assert devices == [["RTX 4090"], [None]]


def test_a_paste_past_the_limit_is_refused():
    with pytest.raises(OverLimit, match="limit of 2 MiB"):
        Draft("é" * (limits.PASTE_BYTES // 2 + 1), UserCatalog())
