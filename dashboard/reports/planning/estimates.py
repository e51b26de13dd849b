"""Estimates for one or more devices side by side, as a document and as JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from dashboard.analysis.planning.estimating import CurvePoint, decode_over_depth, prefill_over_length
from dashboard.analysis.wording import counted, figure
from dashboard.reports import document as doc
from estimator import Estimate, Model, Prediction

PREDICTION_KEYS = ("ceiling_tps", "expected_tps", "expected_low_tps", "expected_high_tps", "bound")


def estimates_data(estimates: Sequence[Estimate]) -> dict[str, Any]:
    """The first device's figures, with the other devices' under `others`."""
    first, *others = map(_estimate_data, estimates)
    return first | {"others": others}


def _estimate_data(estimated: Estimate) -> dict[str, Any]:
    def phase(prediction: Prediction) -> dict[str, Any]:
        return {key: getattr(prediction, key) for key in (*PREDICTION_KEYS, "arithmetic", "assumptions")} | {
            "operators": list(map(asdict, prediction.operators)),
            "nearest": prediction.nearest,
        }

    deployment = estimated.deployment
    return {
        "model": deployment.model.name,
        "quant": deployment.quant.name,
        "device": deployment.device.name,
        "device_count": deployment.device_count,
        "prefill": phase(estimated.prefill),
        "decode": phase(estimated.decode),
        "ttft_ms": estimated.ttft_ms,
        "memory": estimated.memory.model_dump(exclude={"note"}),
    }


def estimates_document(estimates: Sequence[Estimate]) -> doc.Document:
    first = estimates[0]
    title = f"{first.deployment.model.name} {first.deployment.quant.name}"
    workload = (
        f"A prompt of {counted(first.prompt_tokens, 'token')}"
        + (f" after {first.depth:,} cached ones" if first.depth else "")
        + f", then {first.generated_tokens:,} generated"
        + (f", in each of {first.sequences:,} sequences; speeds are totals." if first.sequences > 1 else ".")
    )
    return doc.Document(
        f"Estimate: {title}",
        [
            doc.Text(f"{_size(first.deployment.model)}. {workload}", lead=f"{title}."),
            *(
                doc.Card(
                    "warning",
                    f"It does not fit on {_device_title(estimated)}, so these speeds are out of reach.",
                )
                for estimated in estimates
                if estimated.memory.fits is False
            ),
            _speeds(estimates),
            _memory(estimates),
            *_curves(estimates, prefill_over_length, "Prefill over prompt length", "Prompt (tokens)"),
            *_curves(estimates, decode_over_depth, "Decode over context", "Context (tokens)"),
            *(
                block
                for estimated in estimates
                for block in _details(estimated, is_alone=len(estimates) == 1)
            ),
        ],
    )


def _size(model: Model) -> str:
    active = f", {figure(model.active_parameters / 1e9)} B of them active" if model.experts else ""
    return f"{figure(model.parameters / 1e9)} B parameters{active}"


def _device_title(estimated: Estimate) -> str:
    count = estimated.deployment.device_count
    return (f"{count} × " if count > 1 else "") + estimated.deployment.device.name


def _speeds(estimates: Sequence[Estimate]) -> doc.Table:
    columns = [
        doc.Column("Phase"),
        doc.Column("Device"),
        doc.Column("Expected (tokens/s)", "figure"),
        doc.Column("80% range (tokens/s)"),
        doc.Column("Ceiling (tokens/s)", "figure"),
        doc.Column("Bound by"),
        doc.Column("Attention (of ceiling time)", "percent"),
    ]
    rows = [
        [
            prediction.phase.capitalize(),
            _device_title(estimated),
            prediction.expected_tps,
            f"{figure(prediction.expected_low_tps)} to {figure(prediction.expected_high_tps)}",
            prediction.ceiling_tps,
            prediction.bound,
            prediction.attention_share,
        ]
        for phase in ("prefill", "decode")
        for estimated in estimates
        for prediction in [getattr(estimated, phase)]
    ]
    return doc.Table("speeds", columns, rows)


def _memory(estimates: Sequence[Estimate]) -> doc.Table:
    figures = ("Time to first token (ms)", "Weights (GB)", "KV cache (GB)", "Device memory (GB)")
    columns = [doc.Column("Device"), *(doc.Column(title, "figure") for title in figures), doc.Column("Fits")]
    rows = [
        [
            _device_title(estimated),
            estimated.ttft_ms,
            memory.weights_gb,
            memory.kv_cache_gb,
            memory.capacity_gb,
            memory.note,
        ]
        for estimated in estimates
        for memory in [estimated.memory]
    ]
    return doc.Table("memory", columns, rows)


def _curves(
    estimates: Sequence[Estimate],
    curve: Callable[[Estimate], list[CurvePoint]],
    title: str,
    tokens_title: str,
) -> Iterator[doc.Block]:
    def draw() -> Any:
        from dashboard.reports.charts.curves import speed_curves

        points = [point for estimated in estimates for point in curve(estimated)]
        heading = {
            "text": title,
            "subtitle": "Line: expected. Band: 80% range. Dashes: ceiling.",
            "subtitleColor": "gray",
        }
        return speed_curves(points, tokens_title, logarithmic=curve is prefill_over_length).properties(
            title=heading
        )

    yield doc.Chart(title, draw)


def _details(estimated: Estimate, is_alone: bool) -> Iterator[doc.Block]:
    # These bring in Altair, which --json has no use for.
    from dashboard.reports.charts.run import operator_chart
    from dashboard.reports.runs.run import operator_table

    yield doc.Heading(_device_title(estimated))
    for prediction, work in ((estimated.prefill, "the whole prompt"), (estimated.decode, "one decode step")):
        title = f"Operators of {work}"
        chart = doc.Chart(title, partial(operator_chart, prediction, work))
        blocks: list[doc.Block] = [doc.Bullets(prediction.arithmetic), chart, operator_table(prediction)]
        yield from _under(title, blocks, is_alone)
    yield doc.Text("", lead="Assumptions")
    assumptions = (*estimated.prefill.assumptions, *estimated.decode.assumptions)
    yield doc.Bullets(list(dict.fromkeys(assumptions)))
    nearest: list[doc.Block] = [_nearest(estimated)]
    title = "Nearest published runs"
    yield from _under(title, nearest, is_alone)


def _under(title: str, blocks: list[doc.Block], is_open: bool) -> list[doc.Block]:
    return [doc.Text("", lead=title), *blocks] if is_open else [doc.Folded(title, blocks)]


def _nearest(estimated: Estimate) -> doc.Bullets:
    return doc.Bullets([str(run) for run in (*estimated.prefill.nearest, *estimated.decode.nearest)])
