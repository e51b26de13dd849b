"""What the settings of a report prove where it has no timing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ingest.loading import SQL_TYPES, Records
from ingest.records import MEASUREMENT_KINDS
from ingest.records.arrays import as_array
from ingest.records.kinds import RUNS
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.findings import Case, cases_of, findings_of
from roofwatch.diagnose.identity.identify import Identity, identify
from roofwatch.diagnose.notices import QuotedNotice
from roofwatch.diagnose.prose.passages import passages_by_log, untimed_setup
from roofwatch.diagnose.runs.rules import KNOWN_CAUSES, RUN_RULES
from roofwatch.diagnose.runs.run_set import RunSet

_KNOWN_CELLS = {"id": "", "log_id": "", "line": 1, "sequences": 1, "format": ""}
_FALSE_CELLS = ("excluded", "shared_prompt", "overlapped", "speculative", "prompt_is_sum")


def untimed_cases(
    records: Records, notices: Sequence[QuotedNotice], known: UserCatalog
) -> Iterator[tuple[Identity, Case]]:
    """Such a report is judged as one run with no rates, so that it meets the same causes as any other."""
    timed = {log_id for kind in MEASUREMENT_KINDS for log_id in set(records.tables[kind]["log_id"].tolist())}
    if timed >= records.logs.keys():
        return
    cells = _KNOWN_CELLS | dict.fromkeys(_FALSE_CELLS, False)
    columns = {name: as_array([cells.get(name)], sql_type) for name, sql_type in SQL_TYPES[RUNS].items()}
    columns["job"] = np.zeros(1, np.int64)
    given = Setup().with_identity("user", **records.given)
    for log_id, passages in passages_by_log(records).items():
        if log_id not in timed:
            setup = untimed_setup(passages, given, known)
            own = [replace(one, first_line=1, last_line=None) for one in notices if one.log_id == log_id]
            run_set = RunSet(identify(setup, setup, known), columns, own)
            run_set.note_fired(rule.name for rule in KNOWN_CAUSES if rule.fires(run_set).any())
            subject = run_set.identity.title if setup.model or setup.device else records.logs[log_id]["title"]
            findings = [replace(one, ids={}, subject=subject) for one in findings_of(KNOWN_CAUSES, run_set)]
            yield from ((run_set.identity, case) for case in cases_of(findings, RUN_RULES, run_set))
