"""The published speeds that the calibration rests on, and those nearest to a prediction."""

import csv
import re
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from estimator.catalog import Catalog, tables
from estimator.deployment import Deployment
from estimator.errors import EstimateError
from estimator.plan import Plan
from estimator.record import PositiveCount, PositiveFigure, Size, Validated
from estimator.runtime import find_runtime
from estimator.vocabulary.backends import backend_title
from estimator.vocabulary.settings import PREDICTED_SETTINGS
from estimator.workload import Floats, Phase, Workload

NEAREST_COUNT = 3
UNSTATED_TOKENS = 128


class PublishedRun(Validated):
    group: str = ""  # the kind of set-up; none for a plain benchmark
    runtime: str
    backend: str
    device: str  # its id
    device_count: Size = 1
    model: str
    quant: str
    phase: Phase
    tokens: Size | None = None  # this and the rate are totals over the sequences
    depth: PositiveCount = 0
    sequences: Size = 1
    flash_attention: bool | None = None
    micro_batch: Size | None = None
    threads: Size | None = None
    cache_type: str | None = None
    graph_tokens: Size | None = None
    host: str | None = None
    host_memory: str | None = None
    cpu_layers: PositiveCount = 0
    cpu_expert_layers: PositiveCount = 0
    weights_gb: PositiveFigure | None = None
    params_b: PositiveFigure | None = None
    tokens_per_second: PositiveFigure
    year: int
    source: str = ""
    note: str = ""

    def __str__(self) -> str:
        tokens = f" of {self.tokens:,} tokens" if self.tokens else ""
        depth = f" at depth {self.depth:,}" if self.depth else ""
        count = f"{self.device_count} × " if self.device_count > 1 else ""
        runtime = find_runtime(self.runtime).title
        batch = f" in {self.sequences} sequences" * (self.sequences > 1)
        split = ", part of it on the CPU" * bool(self.cpu_layers or self.cpu_expert_layers)
        return (
            f"{self.model} {self.quant} on {count}{self.device} ({runtime}, {backend_title(self.backend)}, {self.year})"
            f"{split}: {self.phase}{tokens}{batch}{depth} at {self.tokens_per_second:,g} tokens/s. "
            f"Source: {self.source}"
        )

    @property
    def publication(self) -> str:
        """Gives the repository, thread or page that holds it, and others that were measured in the same way."""
        return re.sub(r"#.*|/(?:blob|tree)/.*", "", self.source)

    @property
    def workload(self) -> Workload:
        tokens = self.tokens / self.sequences if self.tokens else UNSTATED_TOKENS
        return Workload.of(self.phase, tokens, self.depth, self.sequences, self.year)

    def deployment(self, catalog: Catalog) -> Deployment | None:
        """Gives None if the catalog lacks its model, format or device."""
        model = catalog.find_model(self.model).found
        quant = model and catalog.find_quant(self.quant, model).found
        device = catalog.find_device(self.device, backend=self.backend).found
        if not (model and quant and device):
            return None
        return Deployment(
            model,
            quant,
            device,
            key_cache_type=self.cache_type,
            value_cache_type=self.cache_type,
            host=self.host and catalog.find_device(self.host, backend="cpu").found,
            weight_bytes=self.weights_gb and round(self.weights_gb * 1e9),
            **self.model_dump(
                include={"device_count", "backend", "runtime", "host_memory", *PREDICTED_SETTINGS}
            ),
        )


def read_runs(path: Path) -> tuple[PublishedRun, ...]:
    try:
        return tuple(PublishedRun(**row) for row in tables.read_rows(path))
    except (ValueError, TypeError, csv.Error) as error:
        raise EstimateError(
            f"{path.name} is not laid out as the catalog's measurements.csv, in UTF-8 with commas. {error}"
        ) from None


@cache
def published_runs() -> tuple[PublishedRun, ...]:
    return read_runs(tables.FOLDER / "measurements.csv")


def nearest_runs(plan: Plan, workload: Workload) -> tuple[PublishedRun, ...]:
    """Ranks runs of the same phase: first by back end, runtime and device, then by model size, format and length."""
    deployment, device = plan.deployment, plan.deployment.device
    runs, columns = _candidates(workload.phase)

    def differs(column: str, value: object) -> Floats:
        return np.where(columns[column] == value, 0.0, 1.0)

    def log_gap(column: str, value: float) -> Floats:
        gap: Floats = np.abs(np.log(columns[column].astype(float) / value))
        return gap

    distances = (
        3 * differs("backend", plan.backend)
        + 3 * differs("kind", device.kind)
        + 2 * differs("family", plan.runtime.family or plan.runtime.name)
        + 2 * differs("uses_host", deployment.uses_host)
        + 2 * log_gap("bandwidth", device.bandwidth_gb_s)
        + differs("device", device.id)
        + differs("architecture", device.architecture)
        + log_gap("parameters", deployment.model.active_parameters)
        + log_gap("sequences", workload.sequences[0])
        + 0.5 * differs("quant", deployment.quant.name)
        + 0.5 * differs("device_count", deployment.device_count)
        + 0.2 * differs("model", deployment.model.name)
        + 0.2 * log_gap("context", workload.depth[0] + workload.tokens[0])
    )
    return tuple(runs[row] for row in np.argsort(distances, kind="stable")[:NEAREST_COUNT])


@cache
def _candidates(phase: Phase) -> tuple[list[PublishedRun], dict[str, NDArray[np.object_]]]:
    """The runs, and what they are compared by."""
    catalog = Catalog.bundled()
    sizes = {model.name: model.active_parameters for model in catalog.models}
    devices = {device.id: device for device in catalog.devices}
    runs = [
        run for run in published_runs() if run.phase == phase and run.model in sizes and run.device in devices
    ]
    rows = [
        {
            name: getattr(run, name)
            for name in ("backend", "device", "device_count", "model", "quant", "sequences")
        }
        | {
            "kind": device.kind,
            "architecture": device.architecture,
            "bandwidth": device.bandwidth_gb_s,
            "family": runtime.family or runtime.name,
            "uses_host": bool(run.cpu_layers or run.cpu_expert_layers),
            "parameters": sizes[run.model],
            "context": run.depth + (run.tokens or UNSTATED_TOKENS) / run.sequences,
        }
        for run in runs
        for device, runtime in [(devices[run.device], find_runtime(run.runtime))]
    ]
    return runs, {name: np.array([row[name] for row in rows], dtype=object) for name in rows[0]}
