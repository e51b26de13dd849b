"""Finds the sweeps in a view."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import hypot
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from estimator.runtime import find_runtime
from estimator.vocabulary.settings import SETTINGS, WHEN_OMITTED, SettingValue, spell_setting
from estimator.workload import PHASES, Phase
from ingest.parsers.figures import LONGEST_COUNT
from ingest.records.arrays import Columns, Row, codes, groups, rows_at
from ingest.records.kinds import RUNS
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import Measurements, Only
from roofwatch.diagnose.runs.run_set import SkipReason
from roofwatch.diagnose.sweeps.sweep import Combination, MeanSpeed, Sweep, SweepTest
from roofwatch.diagnose.workloads import token_counts

MOST_LOGS = 50  # the newest that hold a sweep
OTHER_DEFAULT = "default"
# A short run is too short for the roofline, but fit to compare with its like.
_USABLE = (SkipReason.NONE, SkipReason.NO_COUNT, SkipReason.FEW_TOKENS, SkipReason.NOISY)
_COLUMNS = (
    *("id", "log_id", "identity_id", "line", "commit", "build", "speculative", "stddev_tps"),
    *("prompt_tokens", "generated_tokens", "depth", "sequences", "shared_prompt"),
    *(f"{phase}_{name}" for phase in PHASES for name in ("tps", "skip_reason", "workload")),
)


def sweeps_in(measured: Measurements, identity_ids: Iterable[int], across_logs: bool) -> list[Sweep]:
    """Looks among the runs of these identities, and gives the newest sweep first.

    Logs are joined only on request: stored ones may be months apart.
    """
    varied = _varied(measured, identity_ids, across_logs)
    holding = {log_id for log_id, _ in varied}
    log_ids = [log_id for log_id in reversed(list(measured.logs)) if log_id in holding][:MOST_LOGS]
    if not log_ids:
        return []
    runs = measured.columns(RUNS, _COLUMNS, Only(log_ids, {identity_id for _, identity_id in varied}))
    speeds = [row for phase in PHASES for row in _speeds(runs, phase)]
    by_machine: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in sorted(speeds, key=lambda row: (log_ids.index(row["log_id"]), row["line"])):
        identity = measured.identities[row["identity_id"]]
        machine = _machine_of(identity)
        log_id = None if across_logs and (identity.columns["model"] or machine[-1]) else row["log_id"]
        by_machine[*machine, log_id, row["commit"], row["build"]].append(row | {"identity": identity})
    return list(filter(None, map(_sweep_of, by_machine.values())))


def _machine_of(identity: Identity) -> tuple[object, ...]:
    """A sweep keeps all this the same. The last is the size of a model that the catalog lacks."""
    setup = identity.setup
    size = None if identity.model else setup.params_b and round(setup.params_b, 1)
    return *(identity.names() | {"quant": None}).values(), setup.hardware.cpu, size


def _varied(measured: Measurements, identity_ids: Iterable[int], across_logs: bool) -> list[tuple[str, int]]:
    """Gives the logs and identities in which one model ran on one machine with several settings."""
    machines = {one: _machine_of(measured.identities[one]) for one in identity_ids}

    def with_rivals(pairs: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
        setups = defaultdict(set)
        for log_id, one in pairs:
            setups[machines[one], across_logs or log_id].add(measured.identities[one].canonical_setup)
        return [
            (log_id, one) for log_id, one in pairs if len(setups[machines[one], across_logs or log_id]) > 1
        ]

    candidates = [one for _, one in with_rivals([("", one) for one in machines])]
    return with_rivals(list(measured.counts(RUNS, Only(identity_ids=candidates)))) if candidates else []


def _speeds(runs: Columns, phase: Phase) -> Iterator[Row]:
    """Gives a row for each identity's like work in one job."""
    is_usable = np.isin(runs[f"{phase}_skip_reason"], _USABLE) & ~runs["speculative"]
    runs = rows_at(runs, np.flatnonzero(is_usable & ~np.isnan(runs[f"{phase}_tps"])))
    tokens, depth = token_counts(runs, phase)
    job = [codes(runs[name]) for name in ("log_id", "commit", "build")]
    for rows in groups(*job, runs["identity_id"], runs["sequences"], runs[f"{phase}_workload"]):
        first, tps = rows[runs["line"][rows].argmin()], runs[f"{phase}_tps"][rows]
        counts, spreads = (own[~np.isnan(own)] for own in (tokens[rows], runs["stddev_tps"][rows]))
        yield {
            **{name: runs[name][first] for name in ("id", "log_id", "commit", "build")},
            **{name: int(runs[name][first]) for name in ("identity_id", "line", "sequences")},
            "phase": phase,
            "test": int(runs[f"{phase}_workload"][first]),
            "tokens": round(np.median(counts)) if counts.size else None,
            "from_depth": round(np.median(depth[rows])),
            "tps": float(np.median(tps)),
            "spread_tps": float(
                max(tps.std(ddof=1) if tps.size > 1 else 0, spreads.mean() if spreads.size else 0)
            ),
        }


def _sweep_of(rows: Sequence[Row]) -> Sweep | None:
    facts = _settings_by_identity({row["identity_id"]: row["identity"] for row in rows})
    names = dict.fromkeys(name for own in facts.values() for name in own)
    settings = tuple(name for name in names if len({own[name] for own in facts.values() if name in own}) > 1)
    tests: dict[tuple[object, ...], dict[Combination, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if set(settings) <= (own := facts[row["identity_id"]]).keys():
            tests[row["phase"], row["test"], row["sequences"]][tuple(own[name] for name in settings)].append(
                row
            )
    compared = sorted(
        (_test_of(points) for points in tests.values() if len(points) > 1), key=lambda t: -len(t.speeds)
    )
    if not compared:
        return None
    default = _default_of(rows[0]["identity"], settings)
    identities = {point: own[0]["identity"] for points in tests.values() for point, own in points.items()}
    return Sweep(
        rows[0]["identity"],
        settings,
        tuple(compared),
        default if default in identities else None,
        rows[0]["id"],
        identities,
    )


def _test_of(points: Mapping[Combination, Sequence[Row]]) -> SweepTest:
    def speed(rows: Sequence[Row]) -> MeanSpeed:
        rates = [row["tps"] for row in rows]
        return MeanSpeed(fmean(rates), hypot(fmean(row["spread_tps"] for row in rows), pstdev(rates)))

    first = next(iter(points.values()))[0]
    speeds = {point: speed(rows) for point, rows in points.items()}
    return SweepTest(first["phase"], first["tokens"], first["from_depth"], first["sequences"], speeds)


def _settings_by_identity(identities: Mapping[int, Identity]) -> dict[int, dict[str, SettingValue]]:
    others = {name: OTHER_DEFAULT for one in identities.values() for name, _ in one.setup.settings.other}
    return {identity_id: others | settings_of(identity) for identity_id, identity in identities.items()}


def settings_of(identity: Identity) -> dict[str, SettingValue]:
    settings, quant = identity.setup.settings, identity.setup.quant
    stated = WHEN_OMITTED | settings.stated()
    declared = {name: spell_setting(stated[name]) for name in SETTINGS if name in stated}
    # Markdown escapes the bars of a pattern.
    others = {name: _number_or_word(text.replace("\\|", "|")) for name, text in settings.other}
    return declared | ({"quant": quant} if quant else {}) | others


def _number_or_word(text: str) -> SettingValue:
    return int(text) if text.isdecimal() and len(text) <= LONGEST_COUNT else text


def _default_of(identity: Identity, settings: Sequence[str]) -> Combination | None:
    device = identity.device
    defaults: dict[str, Any] = WHEN_OMITTED | find_runtime(identity.setup.runtime).defaults
    if device and device.cpu_cores and device.kind == "cpu":
        defaults["threads"] = device.cpu_cores
    values: list[Any] = [
        defaults.get(name, None if name in (*SETTINGS, "quant") else OTHER_DEFAULT) for name in settings
    ]
    return None if None in values else tuple(values)
