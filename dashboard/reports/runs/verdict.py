"""The card that an answer starts with: slow and why, normal against what, or not judged and what is missing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dashboard.analysis.identity.identify import guess_sentence
from dashboard.analysis.judging.cohort import DOUBT_WORDS
from dashboard.analysis.queries.judgement import Judgement, Speed
from dashboard.analysis.wording import counted, expected_range, figure, percent, rate, sentence
from dashboard.reports.document import Block, Bullets, Card, Folded, Link, Text
from dashboard.reports.runs.findings import like_cards
from dashboard.reports.serving.standing import normal_title, standing_blocks
from estimator.backends import backend_title
from ingest.store.database import Store

NOTHING_READ = (
    "No speed was found. Paste the timing lines that end a run, a llama-bench table or a load test."
)


def verdict_card(store: Store, judgement: Judgement, with_link: bool) -> Card:
    label = _label(judgement)
    if judgement.alarm:
        return replace(_alarm_card(store, judgement, with_link), label=label)
    blocks = [*_speed_blocks(judgement.speeds), *standing_blocks(judgement.served, with_link)]
    if judgement.outcome == "normal":
        blocks += _grounds(judgement)
    if with_link and judgement.speeds:
        blocks.append(Link("Open the run", "run", {"run": judgement.speeds[0].run.row["id"]}))
    if judgement.outcome == "normal":
        return Card("good", _normal_title(judgement), blocks, label)
    return Card("info", judgement.need or NOTHING_READ, blocks, label)


def guess_blocks(judgement: Judgement) -> list[Block]:
    """What the names rest on, so that a wrong guess is seen at once."""
    identities = [speed.run.identity for speed in judgement.speeds]
    identities += [one.identity for one in judgement.served.all]
    doubts = dict.fromkeys(doubt for identity in identities for doubt in identity.doubts)
    return [Text(text, muted=True) for text in (guess_sentence(identities), " ".join(doubts)) if text]


def _alarm_card(store: Store, judgement: Judgement, with_link: bool) -> Card:
    """The finding's own card, with how that set-up's other phase stands."""
    (card,), lead = like_cards(store, [judgement.alarm], with_link), judgement.alarm[0].lead
    subject, *body = card.blocks
    own = [speed for speed in judgement.speeds if speed.run.identity.title == lead.subject]
    others = {speed.phase.name: Text(_standing(speed)) for speed in reversed(own) if not speed.is_flagged}
    is_named = (
        lead.kernel_ids
        or any(one.identity.setup.model for one in judgement.served.all)
        or any(speed.run.row["model"] or speed.run.row["device"] for speed in judgement.speeds)
    )
    return replace(card, blocks=[*([subject] if is_named or with_link else []), *others.values(), *body])


def _label(judgement: Judgement) -> str:
    word, judged, total = judgement.outcome.capitalize(), judgement.judged, judgement.total
    if judgement.outcome == "slow" and not judged:
        return f"{word} (the log says so; no speed judged)"
    if not total:
        return word
    if judgement.outcome == "not judged":
        left = total if judgement.alarm else total - judged
        return f"{word} ({f'{left:,} of ' * (left < total)}{counted(total, judgement.noun)})"
    return f"{word} ({judged:,} of {counted(total, judgement.noun)} judged)"


def _normal_title(judgement: Judgement) -> str:
    if not judgement.speeds and any(one.is_judged for one in judgement.served.all):
        return normal_title(judgement.served)
    if not judgement.speeds:
        return "No kernel is far from its roofline."
    judged = [speed.phase for speed in judgement.speeds if speed.phase.standing]
    low = [phase for phase in judged if phase.standing == "on the low side of normal"]
    names = sorted({phase.name for phase in low or judged}, reverse=True)
    subject = f"{' and '.join(names)} {'are' if names[1:] else 'is'}"
    if low:
        return f"Nothing points to a fault, though {subject} below the usual range."
    return (
        sentence(f"{subject} as fast as expected on this hardware")
        if judged
        else "Nothing that was judged is slow."
    )


def _speed_blocks(speeds: Sequence[Speed]) -> list[Block]:
    by_setup: dict[int, list[Speed]] = defaultdict(list)
    for speed in speeds:
        by_setup[speed.run.row["alike"]].append(speed)
    titles = [own[0].run.identity.title for own in by_setup.values()]
    blocks: list[Block] = []
    for title, own in zip(titles, by_setup.values(), strict=True):
        row = own[0].run.row
        if row["model"] or row["device"]:
            settings = (
                f"{backend_title(row['backend'])} {row['settings']}".strip()
                if titles.count(title) > 1
                else ""
            )
            blocks.append(Text(f"{title} · {settings}" if settings else title, muted=True))
        blocks.append(Bullets(list(map(_standing, own))))
    return blocks


def _standing(speed: Speed) -> str:
    phase, prediction = speed.phase, speed.phase.prediction
    start = f"{phase.name.capitalize()} runs at"
    if not (prediction and phase.standing):
        # Until the names are known, these may be runs of different things, and a median would blend them.
        extremes = " to ".join(dict.fromkeys(map(figure, speed.extremes_tps or [phase.tps])))
        measured = f"{start} {extremes} tokens/s" + (f" in {speed.runs:,} runs" if speed.runs > 1 else "")
        is_doubted = phase.doubt and (prediction or speed.runs == 1)
        return (
            f"{measured}, and is not judged, as {DOUBT_WORDS[phase.doubt][0]}."
            if is_doubted
            else f"{measured}."
        )
    median = f" (the median of {speed.runs:,} runs)" if speed.runs > 1 else ""
    usual = expected_range(prediction)
    share = percent(phase.tps / prediction.ceiling_tps)
    return f"{start} {rate(phase.tps)}{median}, {share} of its ceiling, and is {phase.standing}: {usual} is expected."


def _grounds(judgement: Judgement) -> list[Block]:
    """What normal was measured against, and what that assumes."""
    judged = [
        (speed, speed.phase.prediction)
        for speed in judgement.speeds
        if speed.phase.standing and speed.phase.prediction
    ]
    if not judged:
        return []
    sources = " and ".join(dict.fromkeys(prediction.expected_from for _, prediction in judged))
    published = (
        f" One published run of {run.model} {run.quant} on this device "
        f"has {prediction.phase} at {rate(run.tokens_per_second)}."
        for speed, prediction in reversed(judged)
        for run in prediction.nearest
        if speed.run.identity.device
        and (run.model, run.device) == (speed.run.row["model"], speed.run.identity.device.id)
    )
    against = f"The expected range is what {sources} reach 80% of the time.{next(published, '')}"
    caveats = dict.fromkeys(caveat for speed, _ in judged for caveat in speed.phase.caveats)
    return [Text(against), *([Folded("Assumptions", [Bullets(list(caveats))])] if caveats else [])]
