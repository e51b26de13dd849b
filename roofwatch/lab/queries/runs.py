"""Finds stored runs and their neighbours, for the pages that show one at a time."""

from typing import Any

from estimator.workload import Phase
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection

MOST_RUNS_LISTED = 300

MOST_POINTS = 200


def is_load_test(workspace: Workspace, id_: str) -> bool:
    return bool(workspace.value("SELECT count(*) FROM loads WHERE id = ?", [id_]))


def runs_near(
    workspace: Workspace, selection: Selection, run_id: str | None = None
) -> tuple[list[dict[str, Any]], int]:
    """The selection's runs around that one, or else its first, in their logs' order. And how many it has."""
    condition, parameters = selection.sql()
    rows = workspace.rows(
        f"""WITH placed AS (
                SELECT id, line, prefill_tps, decode_tps, count(*) OVER () AS total,
                    row_number() OVER (ORDER BY log_id, byte_offset, position) AS place
                FROM runs WHERE {condition})
            FROM (FROM placed ORDER BY abs(place - coalesce((SELECT place FROM placed WHERE id = ?), 0)), place
                  LIMIT {MOST_RUNS_LISTED}) ORDER BY place""",
        [*parameters, run_id],
    )
    return rows, rows[0]["total"] if rows else 0


def run_at_line(workspace: Workspace, selection: Selection, line: int) -> str:
    """The nearest."""
    condition, parameters = selection.sql()
    query = f"SELECT id FROM runs WHERE {condition} ORDER BY abs(line - ?), position LIMIT 1"
    return str(workspace.value(query, [*parameters, line]))


def most_telling_run(workspace: Workspace, selection: Selection) -> str | None:
    """The flagged run that lost the most time, else the latest."""
    return workspace.memo.get(("telling run", selection), lambda: _most_telling_run(workspace, selection))


def _most_telling_run(workspace: Workspace, selection: Selection) -> str | None:
    condition, parameters = selection.sql()
    query = (
        f"SELECT id FROM runs WHERE {{}} AND {condition} ORDER BY {{}} stored_at DESC, byte_offset LIMIT 1"
    )
    run_id: str | None = workspace.value(query.format("rules <> ''", "lost_s DESC,"), parameters)
    return run_id or workspace.value(query.format("true", ""), parameters)


def like_runs_over(
    workspace: Workspace, run: dict[str, Any], phase: Phase, axis: str, pin: Selection
) -> list[dict[str, Any]]:
    """Medians in up to MOST_POINTS bins of `axis`: "context" or "time". Prompts are of about this run's length."""
    condition, parameters = pin.sql()
    x = f"{phase}_context" if axis == "context" else "epoch_ms(measured_at)"
    like = f"prefill_workload = {run['prefill_workload']}" if phase == "prefill" else "true"
    if axis == "time":
        like += " AND measured_at_origin <> 'ingest'"
    speeds = ("tps", "expected_low_tps", "expected_high_tps", "ceiling_tps")
    return workspace.rows(
        f"""SELECT median(x) AS x, count(*) AS runs, {", ".join(f"median({phase}_{s}) AS {s}" for s in speeds)}
            FROM (SELECT {x} AS x, {", ".join(f"{phase}_{s}" for s in speeds)},
                      round({MOST_POINTS} * (x - min(x) OVER ()) / greatest(max(x) OVER () - min(x) OVER (), 1)) AS bin
                  FROM runs WHERE canonical_setup = ? AND sequences = ? AND {phase}_tps IS NOT NULL
                      AND {phase}_skip_reason = 0 AND NOT excluded AND {like} AND {condition})
            GROUP BY bin ORDER BY 1""",
        [run["canonical_setup"], run["sequences"], *parameters],
    )


def setup_ids(workspace: Workspace, identity_id: int) -> list[str]:
    """Gives the ids by which links name this identity's set-up, one for each way that its logs spell it."""
    query = "SELECT canonical_setup, list_sort(list(DISTINCT setup_id)) AS ids FROM identities GROUP BY 1"
    by_setup = workspace.memo.get(
        "set-up ids", lambda: {row["canonical_setup"]: row["ids"] for row in workspace.rows(query)}
    )
    return list(by_setup.get(workspace.identities[identity_id].canonical_setup, ()))
