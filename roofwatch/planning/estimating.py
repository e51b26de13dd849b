"""Estimates without a log, by the user's own names, and how they change with length and depth."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from estimator import Estimate, Model, estimate
from estimator.calibration.coefficients import shipped
from estimator.estimates import devices_named
from estimator.obstacles import devices_title
from estimator.plan import plan_for
from estimator.serving.load import Request, predict_loads
from estimator.speculation import method_named, speeds_with
from estimator.speeds import predict
from estimator.vocabulary.settings import CACHE_TYPES
from estimator.workload import Workload
from ingest.errors import UnusableInput
from roofwatch.diagnose.catalog import UserCatalog

PROMPT_LENGTHS = 2 ** np.arange(0, 16)
DEPTHS = np.linspace(0, 1, 17)
CLIENTS = 2 ** np.arange(0, 11)
LEAST_CURVE_DEPTH = 32_768


class CurvePoint(NamedTuple):
    device: str
    tokens: float  # the prompt's length, the context or the clients
    ceiling_tps: float
    expected_tps: float
    expected_low_tps: float
    expected_high_tps: float


def estimate_named(
    known: UserCatalog,
    model: str | Model,
    quant: str | None,
    device: str,
    machine: str | None = None,
    cache_type: str | None = None,
    **settings: Any,
) -> Estimate:
    """`settings` are those of `estimator.estimate`; one that is None is left open. `cache_type` is for both caches."""
    if isinstance(model, str):
        model = known.find_model(model).require()
    if not (quant := quant or model.file_quant):
        raise UnusableInput("Name the weights' format, such as --quant Q4_K_M or --quant F16.")
    for name in CACHE_TYPES:
        settings[name] = settings.get(name) or cache_type
    stated = {name: value for name, value in settings.items() if value is not None}
    if "host" in stated:
        stated["host"] = known.unaliased("device", stated["host"])
    if isinstance(draft := stated.get("draft"), str) and not method_named(draft):
        stated["draft"] = known.find_model(draft).require()
    match = known.find_group(device, stated.get("backend"))
    stated |= devices_named(device, match, stated.get("device_count"))
    estimated = partial(estimate, model, quant, catalog=known.catalog, **stated)
    published = estimated()
    machine = machine or match.product
    baselines = known.baselines_of(machine, published.deployment)
    return estimated(calibration=shipped().with_baselines(baselines)) if baselines else published


def prefill_over_length(estimated: Estimate) -> list[CurvePoint]:
    speeds = predict(
        estimated.deployment,
        "prefill",
        PROMPT_LENGTHS,
        estimated.depth,
        estimated.sequences,
        calibration=estimated.calibration,
    )
    return _points(estimated, PROMPT_LENGTHS, speeds)


def decode_over_depth(estimated: Estimate) -> list[CurvePoint]:
    depths = np.rint(DEPTHS * max(LEAST_CURVE_DEPTH, estimated.depth + estimated.prompt_tokens))
    steps = Workload.of("decode", 1, depths, estimated.sequences, np.nan)
    speeds = speeds_with(estimated.drafts, plan_for(estimated.deployment), steps, estimated.calibration)
    return _points(estimated, depths, speeds)


def output_over_clients(estimated: Estimate) -> list[CurvePoint]:
    request = Request(estimated.prompt_tokens, estimated.generated_tokens, estimated.depth)
    return [
        CurvePoint(
            devices_title(estimated.deployment),
            *(getattr(load, name) for name in ("concurrency", *CurvePoint._fields[2:])),
        )
        for load in predict_loads(
            estimated.deployment, request, CLIENTS, calibration=estimated.calibration, drafts=estimated.drafts
        )
    ]


def _points(estimated: Estimate, tokens: Any, speeds: object) -> list[CurvePoint]:
    columns = (tokens.tolist(), *(getattr(speeds, field).tolist() for field in CurvePoint._fields[2:]))
    return [CurvePoint(devices_title(estimated.deployment), *row) for row in zip(*columns, strict=True)]
