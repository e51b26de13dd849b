"""Lines that tell why runs may be slow, and what they prove where no run follows them."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ingest.causes import known_causes
from ingest.loading import SQL_TYPES, Records, quoted_lines_of
from ingest.records.arrays import as_rows
from ingest.records.base import Kind
from ingest.records.kinds import INTERVALS, LOADS, NOTICES, RUNS
from ingest.setups import Setup
from roofwatch.diagnose.findings import Finding, Rule, advise
from roofwatch.wording import counted

MOST_LINES_QUOTED = 3


@dataclass(frozen=True)
class QuotedNotice:
    """A stored `Notice`, with the text that it was read from."""

    id: str
    log_id: str
    line: int
    text: str
    cause: str
    values: Mapping[str, str | int | float]
    first_line: int
    last_line: int | None
    holds_for_none: bool  # no run, load test or interval starts within those lines

    @property
    def model(self) -> str | None:
        """The one that it is about, where its line names one."""
        return str(self.values["model"]) if "model" in self.values else None


NoticesByLog = Mapping[str, tuple[QuotedNotice, ...]]


def notices_by_log(notices: Iterable[QuotedNotice]) -> NoticesByLog:
    by_log = defaultdict(list)
    for notice in notices:
        by_log[notice.log_id].append(notice)
    return {log_id: tuple(own) for log_id, own in by_log.items()}


def placed_notices(records: Records) -> list[QuotedNotice]:
    """Ends each notice about one run at that run, and marks those that hold for nothing."""
    rows = as_rows(records.tables[NOTICES], SQL_TYPES[NOTICES])
    log_ids = {row["log_id"] for row in rows}
    run_lines, all_lines = (_lines(records, kinds, log_ids) for kinds in ([RUNS], [RUNS, LOADS, INTERVALS]))
    notices = []
    for row in sorted(rows, key=lambda row: (row["log_id"], row["line"], row["position"])):
        log_id, first, last = row["log_id"], row["first_line"], row["last_line"]
        cause = known_causes().get(row["cause"])
        if cause and cause.is_of_one_run and (run := _next_line(run_lines[log_id], first)):
            last = min(run, last or run)
        measured = _next_line(all_lines[log_id], first)
        holds_for_none = not measured or measured > (last or measured)
        text, values = quoted_lines_of(records.quotes[row["id"]])[0][1], json.loads(row["values"])
        notices.append(
            QuotedNotice(
                row["id"], log_id, row["line"], text, row["cause"], values, first, last, holds_for_none
            )
        )
    return notices


def _lines(records: Records, kinds: Iterable[Kind], log_ids: Collection[str]) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = {log_id: [] for log_id in log_ids}
    for table in (records.tables[kind] for kind in kinds if log_ids):
        for log_id, line in zip(table["log_id"].tolist(), table["line"].tolist(), strict=True):
            if log_id in lines:
                lines[log_id].append(line)
    return {log_id: sorted(own) for log_id, own in lines.items()}


def _next_line(ascending: Sequence[int], first: int) -> int | None:
    index = bisect_left(ascending, first)
    return ascending[index] if index < len(ascending) else None


@dataclass(frozen=True)
class Noticed:
    """Notices that hold for no run, and the load tests or intervals that they are about."""

    subject: str
    notices: Sequence[QuotedNotice]
    ids: Mapping[Kind, Sequence[str]]
    setup: Setup


class NoticedCause(Rule[Noticed]):
    """With no run to test conditions on, only a line that needs none is proof enough."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.entries = [cause for cause in known_causes().values() if cause.rule == name and not cause.needs]

    def findings(self, noticed: Noticed) -> Iterator[Finding]:
        with_lines = {notice.cause for notice in noticed.notices}
        for cause in sorted(self.entries, key=lambda cause: cause.name not in with_lines):
            own = [notice for notice in noticed.notices if notice.cause == cause.name]
            settings = noticed.setup.setting_values()
            if (own or cause.is_set_in(settings)) and not any(
                notice.cause == cause.not_with for notice in noticed.notices
            ):
                yield Finding(
                    rule=self.name,
                    severity=cause.severity,
                    subject=noticed.subject,
                    message=cause.message.format_map(own[-1].values if own else settings),
                    likely_cause=cause.likely,
                    next_step=advise(
                        str(own[-1].values["runtime"]) if own else noticed.setup.runtime,
                        cause.name,
                        cause.next_step,
                    ),
                    evidence=quotes_of(own),
                    ids=noticed.ids,
                )
                return


CAUSE_RULE_NAMES = tuple(dict.fromkeys(cause.rule for cause in known_causes().values()))
SAMPLED_RULES = {cause.rule for cause in known_causes().values() if cause.holds_for == "command"}
NOTICE_RULES = tuple(map(NoticedCause, CAUSE_RULE_NAMES))


def quotes_of(notices: Sequence[QuotedNotice]) -> tuple[str, ...]:
    notices = list({notice.line: notice for notice in notices}.values())  # entries may share a line
    quotes = [
        f"Line {notice.line:,}: {' '.join(notice.text.split())}" for notice in notices[:MOST_LINES_QUOTED]
    ]
    if more := len(notices) - len(quotes):
        quotes.append(f"And {counted(more, 'more line')} like these.")
    return tuple(quotes)
