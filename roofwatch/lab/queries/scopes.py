"""Which measurements a correction may cover, and what it would relabel."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ingest.errors import UnusableInput
from ingest.records import MEASUREMENT_KINDS
from ingest.store.edits import Edit
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.wording import FIELD_TITLES, counted, figure, some_of

MOST_OFFERED = 300
_MEASUREMENTS = f"({' UNION ALL BY NAME '.join(f'FROM {kind.name}' for kind in MEASUREMENT_KINDS)})"


@dataclass(frozen=True)
class EditScope:
    """The measurements of these logs or, with `identity_ids`, those of them that have these set-ups."""

    log_ids: Sequence[str]
    identity_ids: Collection[int] | None = None

    def counts_by_log(self, workspace: Workspace) -> dict[str, int]:
        query = f"SELECT log_id, count(*) AS count FROM {_MEASUREMENTS} WHERE {self._condition} GROUP BY 1"
        return {row["log_id"]: row["count"] for row in workspace.rows(query, [list(self.log_ids)])}

    def titles(self, workspace: Workspace, run_id: str | None = None) -> dict[str, str]:
        """Of the first MOST_OFFERED, with that run among them, by id."""
        order = "log_id, byte_offset, position"
        rows = workspace.rows(
            f"""FROM (FROM {_MEASUREMENTS} WHERE {self._condition}
                      ORDER BY id IS NOT DISTINCT FROM $2 DESC, {order} LIMIT {MOST_OFFERED}) ORDER BY {order}""",
            [list(self.log_ids), run_id],
        )
        if len(self.log_ids) == 1:
            return {row["id"]: measurement_title(row) for row in rows}
        return {row["id"]: f"{workspace.log_name(row['log_id'])} · {measurement_title(row)}" for row in rows}

    def ids_to_edit(self, workspace: Workspace, chosen: Collection[str]) -> list[str]:
        """For the chosen logs and runs. A whole log where all of it is meant, so that runs it gains follow."""
        if not set(workspace.pending).isdisjoint(self.log_ids):
            raise UnusableInput("Nothing was saved, as a log is still being analysed. Try again in a moment.")
        rows = workspace.rows(
            f"""SELECT log_id, if(bool_and(is_meant), [log_id], list(id) FILTER (is_meant)) AS ids
                FROM (SELECT id, log_id, {self._condition}
                        AND (log_id IN (SELECT unnest($2)) OR id IN (SELECT unnest($2))) AS is_meant
                      FROM {_MEASUREMENTS} WHERE log_id IN (SELECT unnest($1)))
                GROUP BY log_id""",
            [list(self.log_ids), list(chosen) or [""]],
        )
        meant = {row["log_id"]: row["ids"] for row in rows}
        return [id_ for log_id in self.log_ids for id_ in meant.get(log_id) or ()]

    def ids(self, workspace: Workspace) -> list[str]:
        query = f"SELECT id FROM {_MEASUREMENTS} WHERE {self._condition}"
        return [row["id"] for row in workspace.rows(query, [list(self.log_ids)])]

    @property
    def _condition(self) -> str:
        like = (
            ""
            if self.identity_ids is None
            else f" AND identity_id IN ({', '.join(map(str, self.identity_ids))})"
        )
        return f"log_id IN (SELECT unnest($1)){like}"


def measurement_title(row: dict[str, Any]) -> str:
    rates = [f"{phase} {figure(tps)}" for phase in ("prefill", "decode") if (tps := row[f"{phase}_tps"])]
    rates += [f"output {figure(tps)}"] if (tps := row.get("output_tps")) else []
    what = f"{', '.join(rates)} tokens/s" if rates else row.get("name")
    return f"Line {row['line']:,}" + (f": {what}" if what else "")


def effects_of_edit(
    workspace: Workspace, ids: Sequence[str], overrides: Edit, forget: Collection[str]
) -> list[str]:
    """Nothing for a single measurement, which the visitor has in view, or where only blanks are filled."""
    chosen = f"{_MEASUREMENTS} WHERE (id IN (SELECT unnest($1)) OR log_id IN (SELECT unnest($1)))"
    total = workspace.value(f"SELECT count(*) FROM {chosen}", [list(ids)])
    if total < 2:
        return []
    everything = counted(total, "measurement")
    effects = [f"{FIELD_TITLES[field]}: your corrections to {everything} are dropped." for field in forget]
    for field, new in overrides.model_dump(exclude_none=True).items():
        if field == "excluded":
            effects.append(
                f"{everything} will be {'left out of' if new else 'part of'} findings and comparisons."
            )
        elif field == "at":
            effects.append(f"Time: {everything} will be dated {new:%Y-%m-%d %H:%M %Z}.")
        elif old := workspace.rows(
            f"SELECT {field} AS value, count(*) AS count FROM {chosen} AND {field} <> $2 GROUP BY 1 ORDER BY 2 DESC, 1",
            [list(ids), new],
        ):
            names = some_of([str(row["value"]) for row in old])
            count = counted(sum(row["count"] for row in old), "measurement")
            effects.append(f"{FIELD_TITLES[field]}: {new} replaces {names} in {count}.")
    return effects
