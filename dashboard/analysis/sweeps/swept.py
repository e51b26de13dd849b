"""Findings about a run of a sweep: they name its settings, and a setting that was tried on purpose is no alarm."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.findings import Finding

# Rules that say no more than that a setting had a slow value, with its names in a set-up's `settings`.
SETTINGS_OF_RULES = {
    "incomplete-offload": {"ngl", "ncmoe", "ncffn", "ot"},
    "kv-cache-on-cpu": {"nkvo"},
    "prefill-not-batched": {"ub", "b"},
    "too-many-threads": {"t"},
}


class Swept(NamedTuple):
    words: list[str]  # such as "t=8": those of a set-up's settings that others in its log do not share
    is_benchmark: bool
    is_fastest: bool

    def applied_to(self, finding: Finding) -> Finding:
        names = {word.partition("=")[0] for word in self.words}
        is_on_purpose = self.is_benchmark and names & SETTINGS_OF_RULES.get(finding.rule, set())
        # A worse split between GPU and CPU is slow in every way. Whatever is really wrong shows in the best too.
        is_a_loser = (
            self.is_benchmark and not self.is_fastest and names & SETTINGS_OF_RULES["incomplete-offload"]
        )
        return replace(
            finding,
            subject=f"{finding.subject} ({' '.join(self.words)})",
            severity="info" if is_on_purpose or is_a_loser else finding.severity,
        )


def swept_settings(workspace: Workspace, log_ids: Collection[str]) -> dict[tuple[str, int], Swept]:
    """By log and cohort, where the log has the same model with other settings too."""
    groups = workspace.rows(
        """SELECT log_id, list((cohort, settings)) AS members, bool_and(format LIKE '%bench') AS is_benchmark
           FROM contents JOIN cohorts USING (cohort) WHERE kind = 'runs' AND log_id IN (SELECT unnest(?::VARCHAR[]))
           GROUP BY log_id, model, quant, machine, runtime HAVING count(DISTINCT settings) > 1""",
        [list(log_ids)],
    )
    speeds, swept = _speeds(workspace, {group["log_id"] for group in groups if group["is_benchmark"]}), {}
    for group in groups:
        fastest = max((speeds.get((group["log_id"], cohort), 0), cohort) for cohort, _ in group["members"])[1]
        shared = set.intersection(*(set(settings.split()) for _, settings in group["members"]))
        for cohort, settings in group["members"]:
            if words := [word for word in settings.split() if word not in shared]:
                swept[group["log_id"], cohort] = Swept(words, group["is_benchmark"], cohort == fastest)
    return swept


def _speeds(workspace: Workspace, log_ids: Collection[str]) -> dict[tuple[str, int], float]:
    """By log and cohort, over all the tests."""
    query = """SELECT log_id, cohort, geomean(coalesce(decode_tps, prefill_tps, blended_tps)) AS tps FROM runs
        WHERE log_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"""
    rows = workspace.rows(query, [list(log_ids)]) if log_ids else ()
    return {(row["log_id"], row["cohort"]): row["tps"] or 0 for row in rows}
