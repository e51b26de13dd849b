"""Finds the measurements about which the text around them tells more than their log's output."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ingest.loading import SQL_TYPES, Records
from ingest.records import Kind
from ingest.records.arrays import Columns, RowIndexes, as_rows, codes, groups
from ingest.records.kinds import INTERVALS, LOADS, MENTIONS, RUNS
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.guesses import Evidence, with_guesses
from roofwatch.diagnose.prose.scope import MentionScope, StoredMention
from roofwatch.diagnose.workloads import LEAST_TOKENS


@dataclass
class _Passage:
    """The measurements of one set-up that all see the same text."""

    line: int
    evidence: Evidence
    rows: dict[Kind, RowIndexes]


def guessed_setups(records: Records, known: UserCatalog) -> Iterator[tuple[Kind, RowIndexes, int, Setup]]:
    """Gives their kind, rows and `stated_id`, and their set-up with its guesses and without the user's edits."""
    mentions: dict[str, list[StoredMention]] = defaultdict(list)
    rows = as_rows(records.tables[MENTIONS], SQL_TYPES[MENTIONS])
    for row in sorted(rows, key=lambda row: (row["line"], row["position"])):
        cells = {name: row[name] for name in StoredMention._fields}
        decoded = {"values": json.loads(row["values"]), "edges": list(map(int, row["edges"]))}
        mentions[row["log_id"]].append(StoredMention(**cells | decoded))
    for log_id, passages in _passages(records, mentions).items():
        run_lines = sorted(passage.line for passage in passages.values())
        for (stated_id, _), passage in passages.items():
            stated, scope = records.setups[stated_id], MentionScope(passage.line, run_lines, mentions[log_id])
            guessed = with_guesses(stated.edited, scope, passage.evidence, known)
            if guessed != stated.edited:
                # The user's edits are put on again later, and rules hold them against what the log said.
                for name, _ in stated.edits:
                    logged = {name: getattr(stated.logged, name)}
                    guessed = guessed.with_origin(getattr(stated.logged.origins, name), **logged)
                yield from ((kind, own, stated_id, guessed) for kind, own in passage.rows.items())


def _passages(
    records: Records, mentions: Mapping[str, list[StoredMention]]
) -> dict[str, dict[tuple[int, int], _Passage]]:
    """Groups them by log, and then by `stated_id` and stretch of text."""
    passages: dict[str, dict[tuple[int, int], _Passage]] = defaultdict(dict)
    for kind in (RUNS, LOADS, INTERVALS) if mentions else ():
        table = records.tables[kind]
        for in_log in groups(codes(table["log_id"])):
            if not (own := mentions.get(log_id := table["log_id"][in_log[0]])):
                continue
            cuts = sorted(
                {line for one in own for line in (one.line, (one.section_end or -1) + 1, *one.edges)}
            )
            stretches = np.searchsorted(cuts, table["line"][in_log], side="right")
            for like in groups(table["stated_id"][in_log], stretches):
                rows = in_log[like]
                key, line = (
                    (int(table["stated_id"][rows[0]]), int(stretches[like[0]])),
                    int(table["line"][rows].min()),
                )
                fastest_tps = _fastest_decode_tps(table, rows) if kind is RUNS else None
                new = _Passage(line, Evidence(table["format"][rows[0]], fastest_tps), {})
                passage = passages[log_id].setdefault(key, new)
                passage.line, passage.rows[kind] = min(passage.line, line), rows
    return passages


def _fastest_decode_tps(runs: Columns, rows: RowIndexes) -> float | None:
    is_plain = (runs["sequences"][rows] == 1) & ~runs["speculative"][rows]
    tps = runs["decode_tps"][rows][is_plain & ~(runs["generated_tokens"][rows] < LEAST_TOKENS)]
    return float(np.fmax.reduce(tps, initial=0)) or None
