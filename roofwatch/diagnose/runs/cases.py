"""The findings about judged runs, with each symptom under its cause."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from estimator.workload import PHASES
from ingest.records.arrays import codes, groups
from ingest.records.base import log_id_of
from ingest.records.kinds import RUNS
from roofwatch.diagnose.findings import Case, Finding, cases_of, findings_of, merged, ranked
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import Measurements, Only
from roofwatch.diagnose.notices import notices_by_log
from roofwatch.diagnose.runs.rules import RUN_RULES
from roofwatch.diagnose.runs.run_set import PHASE_COLUMNS, RUN_COLUMNS, RunSet, run_sets
from roofwatch.diagnose.runs.summary import Fired
from roofwatch.diagnose.workloads import is_benchmark

# These rules say no more than that one of these settings had a slow value.
SETTINGS_OF_RULES = {
    "incomplete-offload": {"gpu_layers", "cpu_expert_layers", "cpu_ffn_layers", "ot"},
    "kv-cache-on-cpu": {"cache_on_host"},
    "prefill-not-batched": {"micro_batch", "batch"},
    "too-many-threads": {"threads"},
}
_JUDGED_COLUMNS = (
    *(*RUN_COLUMNS, "id", "identity_id", "job", "rules", "stored_at"),
    *(f"{phase}_{name}" for phase in PHASES for name in PHASE_COLUMNS),
)


class SweepMember(NamedTuple):
    """Its findings name its settings, and a setting that was tried on purpose is no alarm."""

    settings: dict[str, str]  # those that others in its log do not share, each with its word, such as t=8
    is_benchmark: bool
    is_fastest: bool

    def applied_to(self, finding: Finding) -> Finding:
        names = self.settings.keys()
        is_on_purpose = self.is_benchmark and names & SETTINGS_OF_RULES.get(finding.rule, set())
        # A worse split between GPU and CPU is slow in every way. Whatever is really wrong shows in the best too.
        is_a_loser = (
            self.is_benchmark and not self.is_fastest and names & SETTINGS_OF_RULES["incomplete-offload"]
        )
        return replace(
            finding,
            subject=f"{finding.subject} ({' '.join(self.settings.values())})",
            severity="info" if is_on_purpose or is_a_loser else finding.severity,
        )


def judged_sets(
    measured: Measurements, only: Only, in_view: Collection[str] | None = None
) -> Iterator[RunSet]:
    """Gives all the runs of some identities in some logs. `in_view` has the ids of those whose findings count."""
    whole = measured.unfiltered()
    runs = whole.columns(RUNS, _JUDGED_COLUMNS, only._replace(with_excluded=True))
    if in_view is None and whole is not measured:
        in_view = set(measured.columns(RUNS, ["id"], only)["id"].tolist())
    runs["in_view"] = np.array([in_view is None or id_ in in_view for id_ in runs["id"].tolist()], bool)
    notices = notices_by_log(measured.notices(only.log_ids or ()))
    return (run_set for _, run_set in run_sets(runs, measured.identities, notices))


def cases_of_set(run_set: RunSet) -> list[Case]:
    return ranked(cases_of(findings_of(RUN_RULES, run_set), RUN_RULES, run_set))


def cases_of_runs(measured: Measurements, fired: Sequence[Fired]) -> list[Case]:
    """The same findings on similar runs of several logs are one case, in the words of the costliest."""
    log_ids = {log_id for one in fired for log_id in one.log_ids}
    if not log_ids:
        return []
    members = _sweep_members(measured.unfiltered(), log_ids)
    like_cases: dict[tuple[object, ...], list[Case]] = defaultdict(list)
    sets = judged_sets(measured, Only(log_ids, [one.identity_id for one in fired]))
    for run_set in sorted(
        sets, key=lambda run_set: (run_set.columns["stored_at"][0], run_set.columns["line"][0])
    ):
        for case in cases_of_set(run_set):
            if own := members.get((log_id_of(case.lead.ids[RUNS][0]), run_set.columns["identity_id"][0])):
                case = Case(own.applied_to(case.lead), tuple(map(own.applied_to, case.symptoms)))
            # A claim about settings is the same claim only if its words are.
            claims = [(one.rule, one.severity, one.lost_s is None and one.message) for one in case.findings]
            like_cases[run_set.identity.canonical_setup, *claims].append(case)
    cases = []
    for like in like_cases.values():
        lead, *symptoms = map(merged, zip(*(case.findings for case in ranked(like)), strict=True))
        cases.append(Case(lead, tuple(symptoms)))
    return cases


def _sweep_members(whole: Measurements, log_ids: Collection[str]) -> dict[tuple[str, int], SweepMember]:
    """Finds, by log and identity, where a log has the same model with other settings too."""
    by_model: dict[tuple[str, ...], dict[int, Identity]] = defaultdict(dict)
    for log_id, identity_id in whole.counts(RUNS, Only(log_ids, with_excluded=True)):
        identity = whole.identities[identity_id]
        names = (identity.columns[field] for field in ("model", "quant", "machine", "runtime"))
        by_model[log_id, *names][identity_id] = identity
    swept = [
        (log_id, own)
        for (log_id, *_), own in by_model.items()
        if len({identity.settings_text for identity in own.values()}) > 1
    ]
    speeds, members = _mean_speeds(whole, {log_id for log_id, _ in swept}), {}
    for log_id, own in swept:
        are_benchmarks = all(speeds[log_id, identity_id][1] for identity_id in own)
        fastest = max(own, key=lambda identity_id: speeds[log_id, identity_id])
        shared = set.intersection(*(set(identity.setting_words.values()) for identity in own.values()))
        for identity_id, identity in own.items():
            if settings := {
                name: word for name, word in identity.setting_words.items() if word not in shared
            }:
                members[log_id, identity_id] = SweepMember(settings, are_benchmarks, identity_id == fastest)
    return members


def _mean_speeds(whole: Measurements, log_ids: Collection[str]) -> dict[tuple[str, int], tuple[float, bool]]:
    """Gives, by log and identity, the mean logarithm of the rates, and whether all are a benchmark's."""
    if not log_ids:
        return {}
    rates = ("decode_tps", "prefill_tps", "blended_tps")
    runs = whole.columns(RUNS, ("log_id", "identity_id", "format", *rates), Only(log_ids, with_excluded=True))
    logarithms = np.log(
        np.select([~np.isnan(runs[name]) for name in rates], [runs[name] for name in rates], np.nan)
    )
    are_benchmarks, speeds = is_benchmark(runs["format"]), {}
    for rows in groups(codes(runs["log_id"]), runs["identity_id"]):
        known = logarithms[rows][~np.isnan(logarithms[rows])]
        key = runs["log_id"][rows[0]], int(runs["identity_id"][rows[0]])
        speeds[key] = float(known.mean()) if known.size else -math.inf, bool(are_benchmarks[rows].all())
    return speeds
