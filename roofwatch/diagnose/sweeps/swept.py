"""Findings about a run of a sweep: they name its settings, and a setting that was tried on purpose is no alarm."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from roofwatch.diagnose.findings import Finding
from roofwatch.lab.cache.workspace import Workspace

# Rules that say no more than that a setting had a slow value, with its names in a set-up's `settings`.
SETTINGS_OF_RULES = {
    "incomplete-offload": {"ngl", "ncmoe", "ncffn", "ot"},
    "kv-cache-on-cpu": {"nkvo"},
    "prefill-not-batched": {"ub", "b"},
    "too-many-threads": {"t"},
}


class SweepMember(NamedTuple):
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


def swept_settings(workspace: Workspace, log_ids: Collection[str]) -> dict[tuple[str, int], SweepMember]:
    """By log and identity_id, where the log has the same model with other settings too."""
    groups = workspace.rows(
        """SELECT log_id, list((identity_id, settings)) AS members, bool_and(format LIKE '%bench') AS is_benchmark
           FROM contents JOIN identities USING (identity_id) WHERE kind = 'runs' AND log_id IN (SELECT unnest(?::VARCHAR[]))
           GROUP BY log_id, model, quant, machine, runtime HAVING count(DISTINCT settings) > 1""",
        [list(log_ids)],
    )
    speeds, swept = _speeds(workspace, {group["log_id"] for group in groups if group["is_benchmark"]}), {}
    for group in groups:
        fastest = max(
            (speeds.get((group["log_id"], identity_id), 0), identity_id)
            for identity_id, _ in group["members"]
        )[1]
        shared = set.intersection(*(set(settings.split()) for _, settings in group["members"]))
        for identity_id, settings in group["members"]:
            if words := [word for word in settings.split() if word not in shared]:
                swept[group["log_id"], identity_id] = SweepMember(
                    words, group["is_benchmark"], identity_id == fastest
                )
    return swept


def _speeds(workspace: Workspace, log_ids: Collection[str]) -> dict[tuple[str, int], float]:
    """By log and identity_id, over all the tests."""
    query = """SELECT log_id, identity_id, geomean(coalesce(decode_tps, prefill_tps, blended_tps)) AS tps FROM runs
        WHERE log_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"""
    rows = workspace.rows(query, [list(log_ids)]) if log_ids else ()
    return {(row["log_id"], row["identity_id"]): row["tps"] or 0 for row in rows}
