"""A run's verdict in a sentence."""

from dashboard.analysis.judging.cohort import DOUBT_WORDS
from dashboard.analysis.judging.findings import SEVERITIES, Severity
from dashboard.analysis.queries.diagnosis import what_is_missing
from dashboard.analysis.queries.run_detail import PhaseDetail, RunDetail
from dashboard.analysis.wording import percent, rate, sentence
from dashboard.reports.document import Block, Card, Link, Text, Tone


def verdict_card(detail: RunDetail, with_link: bool = False) -> Card:
    verdict = sentence(
        "; ".join(map(_clause, detail.phases)) or "The log gives neither a prefill nor a decode rate"
    )
    notes: list[Block] = [
        Text(f"{detail.identity.title} · {detail.log_name}, line {detail.row['line']:,}", muted=True)
    ]
    notes += [Text(caveat, muted=True) for caveat in detail.identity.caveats]
    if detail.row["excluded"]:
        notes.append(Text("This run is excluded, so it is not judged."))
    if missing := what_is_missing(detail.identity):
        notes.append(Text(missing, lead="No prediction."))
    if with_link:
        notes.append(
            Link("Open the run: its roofline, arithmetic and lines", "run", {"run": detail.row["id"]})
        )
    return Card(_tone(detail), verdict, notes)


def _tone(detail: RunDetail) -> Tone:
    worst: Severity = max((case.severity for case in detail.cases), key=SEVERITIES.index, default="info")
    is_judged = any(phase.standing for phase in detail.phases)
    return "good" if worst == "info" and is_judged else worst


def _clause(phase: PhaseDetail) -> str:
    clause = f"{phase.name} runs at {rate(phase.tps)}"
    if phase.prediction:
        clause += f", {percent(phase.tps / phase.prediction.ceiling_tps)} of its ceiling,"
    if phase.doubt:
        return f"{clause} and is not judged, as {DOUBT_WORDS[phase.doubt][0]}"
    return f"{clause} and is {phase.standing}" if phase.standing else clause.rstrip(",")
