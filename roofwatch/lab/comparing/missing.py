"""What a comparison was given or asked for, and could not judge. A gate does not pass without it."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from ingest.intake import Skipped
from ingest.records import LogWarning
from ingest.records.base import NAMESAKES
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.comparing.matching import Matching, Pair
from roofwatch.lab.comparing.rows import ComparedPair, has_failures
from roofwatch.lab.metrics import LEAST_STEP_SHARE, NOTABLE_FAILED_SHARE
from roofwatch.stats.difference import LARGE_LOSS
from roofwatch.wording import some_of

_LEFT_OUT = "left out"


class Missing(NamedTuple):
    message: str
    in_headline: str = ""  # unless the headline's counts say it


def missing_from(
    matched: Matching, rows: Sequence[ComparedPair], metrics: tuple[str, ...]
) -> Iterator[Missing]:
    pairs = [pair for pair in matched.pairs if pair.new.series.metric.gates(metrics)]
    lost = [one for one in matched.base_only if one.step_share >= LEAST_STEP_SHARE]
    # A new benchmark slows nothing, but a new operator adds to its profile's time.
    added = [one for one in matched.new_only if LARGE_LOSS <= one.step_share < 1]
    # Sides may differ in their number of rounds. These do not, so some rounds stopped short.
    rounds = {pair.new.series.count for pair in pairs if pair.new.series.count == pair.base.series.count}
    short = [pair.new for pair in pairs if pair.new.series.count < pair.base.series.count in rounds]
    failing = [row.pair.new for row in rows if has_failures(row.pair) and not row.fails_more_requests]
    for lead, groups, in_headline in (
        ("Missing from the new side", lost, ""),
        ("Only the new profile has this operator", added, ""),
        ("In fewer of the new side's rounds than the rest", short, "some rounds are incomplete"),
        ("Not judged, as the base's requests failed", failing, "requests failed in the base"),
        (
            "Fewer requests succeeded than in the base",
            [pair.new for pair in pairs if _has_fewer_requests(pair)],
            "fewer requests succeeded",
        ),
    ):
        if titles := [group.series.title for group in groups if group.series.metric.gates(metrics)]:
            yield Missing(f"{lead}: {some_of(titles)}.", in_headline)


def _has_fewer_requests(pair: Pair) -> bool:
    """The only sign of failures, where a tool counts only the requests that succeeded."""
    before, after = (group.requests.succeeded / group.series.count for group in (pair.base, pair.new))
    return pair.new.requests.failed is None and 0 < after < before * (1 - NOTABLE_FAILED_SHARE)


def missing_metrics(pairs: Sequence[Pair], metrics: tuple[str, ...]) -> Iterator[Missing]:
    """Goes by the short names, as `ttft` asks for that of runs or that of load tests."""
    compared = {pair.new.series.metric.name.partition("_")[0] for pair in pairs}
    for name in dict.fromkeys(metric.partition("_")[0] for metric in metrics):
        if name not in compared:
            yield Missing(f"The metric {name} was asked for, and no row has it.", f"{name} was not compared")


def unread_in(base: SideInput, new: SideInput) -> Iterator[Missing]:
    """Files and parts of logs that should have held a measurement."""
    warnings = {"base": _warnings(base), "new": _warnings(new)}
    names = {_file(log["name"]) for one in (base, new) if one.skipped for log in one.workspace.logs.values()}
    for side, own, other_side, other in (("new", new, "base", base), ("base", base, "new", new)):
        for skipped in own.skipped:
            if _is_a_failed_log(skipped, names, other.skipped):
                yield Missing(f"{skipped.name}: {skipped.reason}", f"a {side} file gave no measurement")
        habits = {_without_numbers(warning.message) for _, warning in warnings[other_side]}
        for name, warning in warnings[side]:
            message = warning.message
            if warning.is_of_a_break or (_LEFT_OUT in message and _without_numbers(message) not in habits):
                yield Missing(f"{name}:{warning.line or ''}: {message}", f"a {side} log is incomplete")
            elif message.startswith(NAMESAKES):
                yield Missing(f"{name}:{warning.line or ''}: {message}", "tests of one name are mixed up")


def _warnings(source: SideInput) -> list[tuple[str, LogWarning]]:
    """Gives them with their logs' names. A log may hold other commits too, whose warnings are not this side's."""
    workspace = source.workspace
    log_ids = [log_id for log_id, log in workspace.logs.items() if log["warnings"]]
    return [
        (workspace.logs[span["log_id"]]["name"], warning)
        for span in (source.side.line_spans(workspace, source.selection, log_ids) if log_ids else ())
        for warning in workspace.warnings_of(span["log_id"])
        if (span["first_line"] or 0) <= (warning.line or 0) <= (span["last_line"] or math.inf)
    ]


def _is_a_failed_log(skipped: Skipped, logs: set[PurePosixPath], others: Sequence[Skipped]) -> bool:
    """Tells it from a README, or from a build's output that both sides keep beside their logs."""
    if skipped.cause != "no measurement" or skipped.warnings:
        return True
    file = _file(skipped.name)
    is_on_both_sides = any(_file(other.name) == file for other in others)
    return file in logs or (not is_on_both_sides and file.suffix in {log.suffix for log in logs})


def _file(name: str) -> PurePosixPath:
    """Rounds differ only in their numbers."""
    return PurePosixPath(_without_numbers(PurePosixPath(name).name))


def _without_numbers(text: str) -> str:
    return re.sub("[0-9]+", "0", text)
