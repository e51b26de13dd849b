"""The runs of one set-up over depth and over time, summarised to what a chart can show."""

from typing import Any

from roofwatch.diagnose.runs.run_set import PhaseName
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection

MOST_POINTS = 200
LIKE_PROMPT_FACTOR = 2


def like_runs_over(
    workspace: Workspace, run: dict[str, Any], phase: PhaseName, axis: str, pin: Selection
) -> list[dict[str, Any]]:
    """Medians in up to MOST_POINTS bins of `axis`: "context" or "time". Prompts are of about this run's length."""
    condition, parameters = pin.sql()
    x = f"{phase}_context" if axis == "context" else "epoch_ms(measured_at)"
    like = "true"
    if phase == "prefill":
        tokens = run["prompt_tokens"] or 0
        like = f"prompt_tokens BETWEEN {tokens / LIKE_PROMPT_FACTOR} AND {tokens * LIKE_PROMPT_FACTOR}"
    if axis == "time":
        like += " AND measured_at_origin <> 'ingest'"
    speeds = ("tps", "expected_low_tps", "expected_high_tps", "ceiling_tps")
    return workspace.rows(
        f"""SELECT median(x) AS x, count(*) AS runs, {", ".join(f"median({phase}_{s}) AS {s}" for s in speeds)}
            FROM (SELECT {x} AS x, {", ".join(f"{phase}_{s}" for s in speeds)},
                      round({MOST_POINTS} * (x - min(x) OVER ()) / greatest(max(x) OVER () - min(x) OVER (), 1)) AS bin
                  FROM runs WHERE canonical_setup = ? AND sequences = ? AND {phase}_tps IS NOT NULL AND {phase}_skip_reason = 0
                      AND NOT excluded AND {like} AND {condition})
            GROUP BY bin ORDER BY 1""",
        [run["canonical_setup"], run["sequences"], *parameters],
    )
