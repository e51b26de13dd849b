"""Stored kernel timings, with their device identified."""

import json
from dataclasses import dataclass, field
from datetime import UTC

from estimator import Device, Model
from estimator.quant import Quant
from ingest.records import Kernel
from roofwatch.diagnose.identity.devices import Devices
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection


@dataclass(frozen=True)
class Timing:
    id: str
    log_id: str
    log_name: str
    line: int
    kernel: Kernel  # with the user's edits; its `sources` stay in the store
    device: Device | None  # the likeliest, where its name fits several
    model: Model | None = None
    quant: Quant | None = None
    devices: Devices = field(default_factory=Devices)
    log_file: str = ""  # `log_name` may be a title given later


def timings_by_log(workspace: Workspace, selection: Selection) -> dict[str, int]:
    """How many each log has, the newest log first."""
    condition, parameters = selection.sql()
    rows = workspace.rows(
        f"""SELECT log_id, count(*) AS timings FROM kernels WHERE NOT excluded AND {condition}
            GROUP BY log_id ORDER BY max(stored_at) DESC, log_id DESC""",
        parameters,
    )
    return {row["log_id"]: row["timings"] for row in rows}


def timings_in(workspace: Workspace, selection: Selection) -> list[Timing]:
    """In the order of their logs and lines, without those that the user excluded."""
    condition, parameters = selection.sql()
    rows = workspace.rows(
        f"""FROM kernels WHERE NOT excluded AND {condition}
            ORDER BY min(stored_at) OVER (PARTITION BY log_id), log_id, byte_offset, position""",
        parameters,
    )
    timings = []
    for row in rows:
        identity = workspace.identities[row["identity_id"]]
        kernel = Kernel(
            sources=(),
            setup=identity.setup,
            at=row["measured_at"].replace(tzinfo=UTC),
            params=json.loads(row["params"]),
            **{key: row[key] for key in ("format", "label", "commit", "build", "name", "variant", "time_ms")},
            **json.loads(row["details"]),
        )
        log_name = workspace.log_name(row["log_id"])
        timings.append(
            Timing(
                row["id"],
                row["log_id"],
                log_name,
                row["line"],
                kernel,
                identity.device,
                identity.model,
                identity.quant,
                identity.devices,
                workspace.logs.get(row["log_id"], {}).get("name", log_name),
            )
        )
    return timings
