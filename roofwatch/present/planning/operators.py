"""Where a prediction's time goes: one layer, and each operator's share of it."""

from collections.abc import Iterator

from estimator import Prediction
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.wording import duration, percent

COLUMNS = (
    doc.Column("Operator"),
    doc.Column("Layers", "count"),
    doc.Column("Time in one layer", "duration"),
    doc.Column("Share of a layer", "percent"),
    doc.Column("Time in all layers", "duration"),
    doc.Column("Work (FLOP)", "amount"),
    doc.Column("Traffic (bytes)", "amount"),
    doc.Column("Bound by"),
)


def operator_blocks(prediction: Prediction) -> Iterator[doc.Block]:
    work = "the whole prompt" if prediction.phase == "prefill" else "one decode step"
    in_layers = [operator for operator in prediction.operators if operator.layers]
    largest = max(in_layers, key=lambda operator: operator.time_ms)
    attention = next(operator for operator in in_layers if operator.kind == "attention")
    expected_ms = prediction.layer_ms * prediction.ceiling_tps / prediction.expected_tps
    rest = f"{largest.name} the most, {percent(largest.layer_share)}"
    yield doc.Text(
        f"For {work}, the mean layer takes {duration(prediction.layer_ms / 1000)} at the ceiling, and about "
        f"{duration(expected_ms / 1000)} at the expected speed. Attention takes {percent(attention.layer_share)} "
        f"of it, {'which is the most' if largest is attention else f'and {rest}'}."
    )

    yield doc.Chart(
        f"Each operator's share of a layer's time for {work}",
        lambda: charts.layer_time.layer_time_chart(in_layers),
    )
    rows = [
        [op.name, op.layers or None, op.layer_ms, op.layer_share, op.time_ms, op.flops, op.bytes, op.bound]
        for op in prediction.operators
    ]
    yield doc.Folded("Operators at the ceiling", [doc.Table(f"{prediction.phase}-operators", COLUMNS, rows)])
