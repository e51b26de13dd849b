"""The runs of one set-up over depth and over time, summarised to what a chart can show."""

from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.cohort import PhaseName
from dashboard.analysis.queries.selection import Selection

MOST_POINTS = 200
LIKE_PROMPT_FACTOR = 2


def like_runs_over(
    workspace: Workspace, run: dict[str, Any], phase: PhaseName, axis: str, pin: Selection
) -> list[dict[str, Any]]:
    """Medians in up to MOST_POINTS bins of `axis`: "context" or "time". Prompts are of about this run's length."""
    condition, parameters = pin.sql()
    x = f"{phase}_context" if axis == "context" else "epoch_ms(measured_at)"
    alike = "true"
    if phase == "prefill":
        tokens = run["prompt_tokens"] or 0
        alike = f"prompt_tokens BETWEEN {tokens / LIKE_PROMPT_FACTOR} AND {tokens * LIKE_PROMPT_FACTOR}"
    if axis == "time":
        alike += " AND measured_at_origin <> 'ingest'"
    speeds = ("tps", "expected_low_tps", "expected_high_tps", "ceiling_tps")
    return workspace.rows(
        f"""SELECT median(x) AS x, count(*) AS runs, {", ".join(f"median({phase}_{s}) AS {s}" for s in speeds)}
            FROM (SELECT {x} AS x, {", ".join(f"{phase}_{s}" for s in speeds)},
                      round({MOST_POINTS} * (x - min(x) OVER ()) / greatest(max(x) OVER () - min(x) OVER (), 1)) AS bin
                  FROM runs WHERE alike = ? AND sequences = ? AND {phase}_tps IS NOT NULL AND {phase}_doubt = 0
                      AND NOT excluded AND {alike} AND {condition})
            GROUP BY bin ORDER BY 1""",
        [run["alike"], run["sequences"], *parameters],
    )
