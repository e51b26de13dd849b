"""Kernel timings, with their device identified."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Literal

from estimator import Device, Model
from estimator.quant import Quant
from ingest.records import Kernel
from ingest.records.kinds import KERNELS
from roofwatch.diagnose.identity.devices import Devices
from roofwatch.diagnose.measurements import Measurements, Only

Unit = Literal["ms", "TFLOP/s", "GB/s"]


@dataclass(frozen=True)
class Timing:
    id: str
    log_id: str
    log_name: str
    line: int
    kernel: Kernel  # with the user's edits; it has no `sources`
    device: Device | None  # the likeliest, where its name fits several
    model: Model | None = None
    quant: Quant | None = None
    devices: Devices = field(default_factory=Devices)
    log_file: str = ""  # `log_name` may be a title given later

    @property
    def unit(self) -> Unit:
        return "ms" if self.kernel.time_ms else "TFLOP/s" if self.kernel.tflops else "GB/s"

    @property
    def figure(self) -> float:
        """What the log gives, in `unit`."""
        return self.kernel.time_ms or self.kernel.tflops or self.kernel.gb_s or 0


def timings_in(measured: Measurements, log_ids: Sequence[str]) -> list[Timing]:
    """They come in the order of these logs and of their lines."""
    places = {log_id: place for place, log_id in enumerate(log_ids)}
    rows = sorted(measured.rows(KERNELS, Only(log_ids)), key=lambda row: places[row["log_id"]])
    timings = []
    for row in rows:
        identity = measured.identities[row["identity_id"]]
        kernel = Kernel(
            sources=(),
            setup=identity.setup,
            at=row["measured_at"].replace(tzinfo=UTC),
            params=json.loads(row["params"]),
            **{key: row[key] for key in ("format", "label", "commit", "build", "name", "variant")},
            **{key: row[key] for key in KERNELS.main_figures},
            **json.loads(row["details"]),
        )
        log_name = measured.log_name(row["log_id"])
        timings.append(
            Timing(
                row["id"],
                row["log_id"],
                log_name,
                row["line"],
                kernel,
                None if identity.devices.from_family else identity.device,  # a kernel needs exact peaks
                identity.model,
                identity.quant,
                identity.devices,
                measured.logs.get(row["log_id"], {}).get("name", log_name),
            )
        )
    return timings
