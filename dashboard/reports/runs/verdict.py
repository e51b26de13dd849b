"""The card that an answer starts with: slow and why, normal against what, or not judged and what is missing."""

from dataclasses import replace

from dashboard.analysis.judging.cohort import DOUBT_WORDS
from dashboard.analysis.queries.judgement import Judgement, Speed
from dashboard.analysis.wording import counted, figure, percent, rate
from dashboard.reports.document import Block, Bullets, Card, Folded, Link, Text
from dashboard.reports.runs.findings import like_cards
from ingest.store.database import Store

NOTHING_READ = "No speed was found in it. Paste the timing lines that end a run, or a llama-bench table."


def verdict_card(store: Store, judgement: Judgement, with_link: bool) -> Card:
    label = _label(judgement)
    if judgement.alarm:
        (card,) = like_cards(store, [judgement.alarm], with_link)
        rest = _speed_blocks([speed for speed in judgement.speeds if not speed.is_flagged], judgement.setups)
        # What is said of the other speeds goes above the evidence and the link.
        end = next(index for index, block in enumerate(card.blocks) if isinstance(block, Folded))
        return replace(card, label=label, blocks=[*card.blocks[:end], *rest, *card.blocks[end:]])
    blocks = _speed_blocks(list(judgement.speeds), judgement.setups)
    if judgement.setups == 1 and judgement.speeds:
        blocks.insert(0, Text(judgement.speeds[0].run.identity.title, muted=True))
    if judgement.outcome == "normal":
        blocks += _grounds(judgement)
    if with_link and judgement.speeds:
        blocks.append(Link("Open the run", "run", {"run": judgement.speeds[0].run.row["id"]}))
    if judgement.outcome == "normal":
        return Card("good", _normal_title(judgement), blocks, label)
    return Card("info", judgement.need or NOTHING_READ, blocks, label)


def guess_blocks(judgement: Judgement) -> list[Block]:
    """What the names rest on, so that a wrong guess is seen at once."""
    caveats = dict.fromkeys(caveat for speed in judgement.speeds for caveat in speed.run.identity.caveats)
    return [Text(" ".join(caveats), muted=True)] if caveats else []


def _label(judgement: Judgement) -> str:
    word, judged, total = judgement.outcome.capitalize(), judgement.judged, judgement.total
    if not total:
        return f"{word} (no speed in the text)" if judgement.alarm else word
    if judgement.outcome == "not judged":
        left = total if judgement.alarm else total - judged
        return f"{word} ({f'{left:,} of ' * (left < total)}{counted(total, judgement.noun)})"
    return f"{word} ({judged:,} of {counted(total, judgement.noun)} judged)"


def _normal_title(judgement: Judgement) -> str:
    if not judgement.speeds:
        return "No kernel is far from its roofline."
    judged = [speed.phase for speed in judgement.speeds if speed.phase.standing]
    low = [phase for phase in judged if phase.standing == "on the low side of normal"]
    names = sorted({phase.name for phase in low or judged}, reverse=True)
    subject = f"{' and '.join(names).capitalize()} {'are' if names[1:] else 'is'}"
    if low:
        return f"{subject} below the usual range, but not by enough to point to a fault."
    return (
        f"{subject} as fast as expected on this hardware." if judged else "Nothing that was judged is slow."
    )


def _speed_blocks(speeds: list[Speed], setups: int) -> list[Block]:
    items = [f"{f'{speed.run.identity.title}: ' * (setups > 1)}{_standing(speed)}" for speed in speeds]
    return [Bullets(list(dict.fromkeys(items)))] if items else []


def _standing(speed: Speed) -> str:
    phase, prediction = speed.phase, speed.phase.prediction
    median = f" (the median of {speed.runs:,} runs)" if speed.runs > 1 else ""
    measured = f"{phase.name.capitalize()} runs at {rate(phase.tps)}{median}"
    if phase.doubt:
        return f"{measured}, and is not judged, as {DOUBT_WORDS[phase.doubt][0]}."
    if not (prediction and phase.standing):
        return f"{measured}."
    usual = f"{figure(prediction.expected_low_tps)} to {figure(prediction.expected_high_tps)}"
    share = percent(phase.tps / prediction.ceiling_tps)
    return f"{measured}, {share} of its ceiling, and is {phase.standing}: {usual} is expected."


def _grounds(judgement: Judgement) -> list[Block]:
    """What normal was measured against, and what that assumes."""
    phases = [speed.phase for speed in judgement.speeds if speed.phase.standing]
    predictions = [phase.prediction for phase in phases if phase.prediction]
    if not predictions:
        return []
    sources = " and ".join(dict.fromkeys(prediction.expected_from for prediction in predictions))
    against = f"What {sources} reach; the range holds 8 in 10 of them."
    if nearest := next(
        (p.nearest[0] for p in reversed(predictions) if p.nearest and p.phase == "decode"), None
    ):
        against += (
            f" The nearest published run, {nearest.model} {nearest.quant} on {nearest.device}, "
            f"decodes at {rate(nearest.tokens_per_second)}."
        )
    caveats = dict.fromkeys(caveat for phase in phases for caveat in phase.caveats)
    return [
        Text(against, lead="Against:"),
        *([Folded("Assumptions", [Bullets(list(caveats))])] if caveats else []),
    ]
