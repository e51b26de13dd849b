"""What `tune` found."""

from typing import Any

from estimator.runtime import LLAMA_CPP, find_runtime
from roofwatch.collect.tuning.tuner import Settings, Tuned
from roofwatch.present.document import Block, Card, Code, Column, Document, Table, Text
from roofwatch.stats.paired import Gain
from roofwatch.wording import counted

NOT_CONFIRMED = "These are the best settings so far. Their gain was not confirmed."


def tuned_json(tuned: Tuned) -> dict[str, Any]:
    return {
        "headline": _headline(tuned),
        "command": tuned.command,
        "settings": tuned.settings,
        "defaults": tuned.defaults,
        "trials": len(tuned.results),
        **dict(zip(("gain", "gain_low", "gain_high"), tuned.gain or (None,) * 3, strict=True)),
        "pairs": tuned.pairs,
        **{
            phase: tuned.tests[phase]._asdict() | {"default_tps": usual_tps, "tps": tps}
            for phase, (usual_tps, tps) in tuned.speeds.items()
        },
        "findings": [
            {
                key: getattr(finding, key)
                for key in ("rule", "severity", "message", "likely_cause", "next_step")
            }
            for finding in tuned.obstacles
        ],
        "warnings": _notes(tuned),
    }


def tuned_document(tuned: Tuned) -> Document:
    is_done = tuned.gain is not None and tuned.is_searched
    blocks: list[Block] = [
        Card("good" if is_done else "info", _headline(tuned), label="Done" if is_done else "Not finished"),
        Code([tuned.command]),
        _speeds(tuned),
        *(Text(note, muted=True) for note in _notes(tuned)),
    ]
    for finding in tuned.obstacles:
        advice = " ".join(filter(None, [finding.likely_cause, finding.next_step]))
        blocks.append(Card(finding.severity, finding.message, [Text(advice)], label="Beyond tuning"))
    return Document("Tuning", blocks)


def _headline(tuned: Tuned) -> str:
    gain, (prompt, generated, _) = tuned.measured_gain, tuned.job.request
    if tuned.gain is None:
        return NOT_CONFIRMED
    if tuned.settings != tuned.defaults and gain:
        return (
            f"With {_changes(tuned.settings, tuned.defaults)}, a request of {prompt:,.0f} + {generated:,.0f} tokens "
            f"is {gain.likely:.1%} faster than with the defaults {_interval(gain, tuned.pairs)}."
        )
    trials = counted(len(tuned.results), "trial")
    if not tuned.is_searched:
        return f"No gain over the defaults was confirmed in {trials}, but there may be one."
    if not gain:
        return f"The defaults are best: nothing was clearly faster in {trials}."
    return (
        f"The defaults are best, as far as could be shown. With {_changes(tuned.best_tried, tuned.defaults)}, "
        f"fresh runs gave {gain.likely:+.1%} {_interval(gain, tuned.pairs)}."
    )


def _interval(gain: Gain, pairs: int) -> str:
    return f"(95% interval {gain.low:+.1%} to {gain.high:+.1%}, from {pairs} alternating pairs)"


def _changes(settings: Settings, defaults: Settings) -> str:
    changed = (setting for setting in settings.items() if setting not in defaults.items())
    return f"`{' '.join(filter(None, (find_runtime(LLAMA_CPP).flag(*setting) for setting in changed)))}`"


def _speeds(tuned: Tuned) -> Table:
    columns = [
        Column("Phase"),
        Column("Tokens", "count"),
        Column("Depth", "count"),
        Column("Defaults (tokens/s)", "figure"),
        Column("Chosen (tokens/s)", "figure"),
    ]
    rows = [[phase, *tuned.tests[phase][:2], *speeds] for phase, speeds in tuned.speeds.items()]
    return Table("speeds", columns, rows).without_empty_columns()


def _notes(tuned: Tuned) -> list[str]:
    failed = [result for _, result in tuned.results if not result.tps]
    if not failed:
        return list(tuned.notes)
    return [*tuned.notes, f"{counted(len(failed), 'trial')} gave no speed. In the first, {failed[0].failure}"]
