"""Finds the sweeps in a view."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import hypot
from statistics import fmean, pstdev
from typing import Any

from estimator.runtime import find_runtime
from ingest.parsers.figures import LONGEST_COUNT
from roofwatch.diagnose.identity.identify import SHORT_SETTINGS, Identity
from roofwatch.diagnose.runs.run_set import PHASES, PhaseName, SkipReason
from roofwatch.diagnose.sweeps.sweep import Combination, MeanSpeed, SettingValue, Sweep, SweepTest
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection

Row = dict[str, Any]

MOST_LOGS = 50  # the newest that hold a sweep
# A log leaves these out where they have this value. It leaves others out where it does not know them.
WHEN_OMITTED: dict[str, SettingValue] = {
    "cpu_expert_layers": 0,
    "cpu_ffn_layers": 0,
    "cache_on_host": "off",
    "split": "layer",
}
OTHER_DEFAULT = "default"

_MACHINE = "model, device, device_count, backend, runtime, machine, host"
# A short run is too short for the roofline, but fit to compare with its like.
_USABLE_DOUBTS = ", ".join(
    str(int(d)) for d in (SkipReason.NONE, SkipReason.NO_COUNT, SkipReason.FEW_TOKENS, SkipReason.NOISY)
)


def sweeps_in(workspace: Workspace, selection: Selection, across_logs: bool = False) -> list[Sweep]:
    """The newest first. Logs are joined only on request: stored ones may be months apart."""
    return workspace.remembered(
        ("sweeps", selection, across_logs), lambda: list(_sweeps(workspace, selection, across_logs))
    )


def _sweeps(workspace: Workspace, selection: Selection, across_logs: bool) -> Iterator[Sweep]:
    varied = workspace.rows(
        f"""SELECT list(DISTINCT log_id) AS log_ids, list(DISTINCT identity_id) AS identity_ids
            FROM contents JOIN (
                FROM identities QUALIFY count(DISTINCT canonical_setup) OVER (PARTITION BY {_MACHINE}) > 1
            ) USING (identity_id) WHERE kind = 'runs'
            GROUP BY {_MACHINE}{"" if across_logs else ", log_id"} HAVING count(DISTINCT canonical_setup) > 1"""
    )
    holding = {log_id for group in varied for log_id in group["log_ids"]} & set(
        selection.log or workspace.logs
    )
    log_ids = [log_id for log_id in reversed(workspace.logs) if log_id in holding][:MOST_LOGS]
    if not log_ids:
        return
    condition, parameters = selection.sql()
    identity_ids = {identity_id for group in varied for identity_id in group["identity_ids"]}
    rows = workspace.rows(
        f"""FROM ({" UNION ALL ".join(_speeds_sql(phase, condition) for phase in PHASES)}) ORDER BY line, phase DESC""",
        [log_ids, list(identity_ids), *parameters] * len(PHASES),
    )
    groups: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: log_ids.index(row["log_id"])):
        identity = workspace.identities[row["identity_id"]]
        setup, names = identity.setup, identity.names() | {"quant": None}
        size = None if identity.model else setup.params_b and round(setup.params_b, 1)
        log_id = None if across_logs and (names["model"] or size) else row["log_id"]
        key = (*names.values(), size, setup.hardware.cpu, log_id, row["commit"], row["build"])
        groups[key].append(row | {"identity": identity})
    yield from filter(None, map(_sweep_of, groups.values()))


def _speeds_sql(phase: PhaseName, condition: str) -> str:
    """A benchmark's tests are exact. Other runs are alike within about a factor of two."""
    tokens = "prompt_tokens" if phase == "prefill" else "generated_tokens"
    depth = "coalesce(depth, 0)" + (" + coalesce(prompt_tokens, 0)" if phase == "decode" else "")
    rounded = (
        f"[round(log2(greatest({tokens if phase == 'prefill' else 1}, 1))), round(log2({depth} + 1024))]"
    )
    return f"""SELECT '{phase}' AS phase, identity_id, log_id, commit, build, sequences, min(line) AS line,
            arg_min(id, line) AS id, median({tokens})::INTEGER AS tokens, median({depth})::INTEGER AS from_depth,
            if(format LIKE '%bench', [{tokens}, {depth}], {rounded})::VARCHAR AS test, median({phase}_tps) AS tps,
            greatest(stddev_samp({phase}_tps), avg(stddev_tps), 0) AS spread_tps
        FROM runs WHERE log_id IN (SELECT unnest(?)) AND identity_id IN (SELECT unnest(?::UBIGINT[])) AND {condition}
            AND NOT (excluded OR speculative) AND {phase}_tps IS NOT NULL AND {phase}_skip_reason IN ({_USABLE_DOUBTS})
        GROUP BY ALL"""


def _sweep_of(rows: Sequence[Row]) -> Sweep | None:
    facts = _facts_by_identity({row["identity_id"]: row["identity"] for row in rows})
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


def _facts_by_identity(identities: Mapping[int, Identity]) -> dict[int, dict[str, SettingValue]]:
    others = {name: OTHER_DEFAULT for one in identities.values() for name, _ in one.setup.settings.other}
    return {identity_id: others | settings_of(identity) for identity_id, identity in identities.items()}


def settings_of(identity: Identity) -> dict[str, SettingValue]:
    settings = identity.setup.settings
    given: dict[str, Any] = {name: getattr(settings, name) for name in SHORT_SETTINGS} | {
        "quant": identity.setup.quant
    }
    known = {name: WHEN_OMITTED.get(name) if value is None else value for name, value in given.items()}
    spelled: dict[str, SettingValue] = {
        name: ("off", "on")[v] if isinstance(v, bool) else v for name, v in known.items() if v is not None
    }
    # Markdown escapes the bars of a pattern.
    return spelled | {name: _number_or_word(text.replace("\\|", "|")) for name, text in settings.other}


def _number_or_word(text: str) -> SettingValue:
    return int(text) if text.isdecimal() and len(text) <= LONGEST_COUNT else text


def _default_of(identity: Identity, settings: Sequence[str]) -> Combination | None:
    device = identity.device
    defaults: dict[str, Any] = WHEN_OMITTED | find_runtime(identity.setup.runtime).defaults
    if device and device.cpu_cores and device.kind == "cpu":
        defaults["threads"] = device.cpu_cores
    values: list[Any] = [
        defaults.get(name, None if name in (*SHORT_SETTINGS, "quant") else OTHER_DEFAULT) for name in settings
    ]
    return None if None in values else tuple(values)
