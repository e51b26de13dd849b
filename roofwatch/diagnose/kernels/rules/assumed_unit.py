"""A table prints no unit, so one was assumed."""

from collections.abc import Iterator

from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import ids_of


class AssumedUnit(Rule[KernelResults]):
    name = "assumed-unit"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for benchmark in results.current_benchmarks:
            points = [point for point in benchmark.points if point.kernel.is_unit_assumed]
            if points:
                yield Finding(
                    rule=self.name,
                    severity="info",
                    subject=benchmark.title,
                    message=points[0].unit_caveats[0],
                    next_step="If that is wrong, write `in TFLOPS` or `in GB/s` above the table, or give the "
                    "time unit, as with a line `# roofwatch: unit=ms` there.",
                    evidence=(
                        "It follows from the table's name, and from how its figures change with the size.",
                    ),
                    ids=ids_of(points),
                )
