"""The published speeds that the calibration rests on, and those nearest to a prediction."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from estimator.catalog import Catalog, tables
from estimator.deployment import Deployment
from estimator.device import Device
from estimator.plan import Plan
from estimator.workload import Phase, Workload

NEAREST_COUNT = 3


@dataclass(frozen=True)
class PublishedRun:
    runtime: str
    backend: str
    device: str  # its id
    device_count: int
    model: str
    quant: str
    phase: Phase
    tokens: int | None
    depth: int
    flash_attention: bool | None
    micro_batch: int | None
    tokens_per_second: float
    year: int
    source: str
    note: str

    def deployment(self, catalog: Catalog) -> Deployment | None:
        """None if the catalog lacks its model, format or device."""
        model = catalog.find_model(self.model).found
        quant = model and catalog.find_quant(self.quant, model).found
        device = catalog.find_device(self.device).found
        if not (model and quant and device):
            return None
        settings = ("device_count", "backend", "runtime", "flash_attention", "micro_batch")
        return Deployment(model, quant, device, **{name: getattr(self, name) for name in settings})


def read_runs(path: Path) -> tuple[PublishedRun, ...]:
    return tuple(
        PublishedRun(
            **{
                name: row[name]
                for name in ("runtime", "backend", "device", "model", "quant", "phase", "source")
            },
            device_count=int(row["device_count"]),
            tokens=int(row["tokens"]) if "tokens" in row else None,
            depth=int(row["depth"]),
            flash_attention=row["flash_attention"] == "1" if "flash_attention" in row else None,
            micro_batch=int(row["micro_batch"]) if "micro_batch" in row else None,
            tokens_per_second=float(row["tokens_per_second"]),
            year=int(row["year"]),
            note=row.get("note", ""),
        )
        for row in tables.read_rows(path)
    )


@cache
def published_runs() -> tuple[PublishedRun, ...]:
    return read_runs(tables.FOLDER / "measurements.csv")


def nearest_runs(plan: Plan, workload: Workload) -> tuple[PublishedRun, ...]:
    """Of the same phase: first by back end and device, then by model size, format and length."""
    deployment, catalog = plan.deployment, Catalog.bundled()
    sizes = {model.name: model.active_parameters for model in catalog.models}
    device_gaps = {device.id: _device_gap(device, deployment.device) for device in catalog.devices}
    size, context = deployment.model.active_parameters, float(workload.depth[0] + workload.tokens[0])

    def distance(run: PublishedRun) -> float:
        return (
            3 * (run.backend != plan.backend)
            + device_gaps[run.device]
            + abs(math.log(sizes[run.model] / size))
            + 0.2 * (run.model != deployment.model.name)
            + 0.5 * (run.quant != deployment.quant.name)
            + 0.5 * (run.device_count != deployment.device_count)
            + 0.2 * abs(math.log((run.depth + (run.tokens or 128)) / context))
        )

    runs = (run for run in published_runs() if run.phase == workload.phase and run.model in sizes)
    return tuple(sorted(runs, key=distance)[:NEAREST_COUNT])


def _device_gap(one: Device, other: Device) -> float:
    return (
        (one.id != other.id)
        + (one.architecture != other.architecture)
        + 3 * (one.kind != other.kind)
        + 2 * abs(math.log(one.bandwidth_gb_s / other.bandwidth_gb_s))
    )
