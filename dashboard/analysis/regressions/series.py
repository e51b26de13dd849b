"""What a series is of: its set-up, metric and workload, in words and as facts to match on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.identity.identify import Identity
from dashboard.analysis.regressions.measurements import METRICS, Metric

# Aggregates over the rows of one series, for `Series.of`.
DESCRIPTION_SQL = """series, any_value(metric) AS metric, min(cohort) AS cohort, count(*) AS count,
    min(tokens) AS fewest_tokens, max(tokens) AS most_tokens,
    min(depth) AS least_depth, max(depth) AS most_depth,
    any_value(sequences) AS sequences, any_value(speculative) AS speculative, any_value(workload) AS workload,
    any_value(name) AS name, any_value(variant) AS variant, any_value(params) AS params"""


@dataclass(frozen=True)
class Series:
    key: int  # holds within one process: links and marks name a run instead
    metric: Metric
    identity: Identity
    count: int
    tokens: tuple[int, int] | None  # fewest and most
    depth: tuple[int, int]
    sequences: int
    speculative: bool
    workload_key: int | None
    name: str | None  # these three are a kernel's
    variant: str | None
    params: dict[str, Any]

    @classmethod
    def of(cls, row: dict[str, Any], workspace: Workspace) -> Self:
        return cls(
            key=row["series"],
            metric=METRICS[row["metric"]],
            identity=workspace.identities[row["cohort"]],
            count=row["count"],
            tokens=(row["fewest_tokens"], row["most_tokens"]) if row["most_tokens"] else None,
            depth=(row["least_depth"] or 0, row["most_depth"] or 0),
            sequences=row["sequences"] or 1,
            speculative=bool(row["speculative"]),
            workload_key=row["workload"],
            name=row["name"],
            variant=row["variant"],
            params=json.loads(row["params"] or "{}"),
        )

    @cached_property
    def subject(self) -> str:
        if self.name is None:
            return self.identity.title
        device = self.identity.names()["device"]
        return " ".join(filter(None, [self.name, self.variant, device and f"on {device}"]))

    @property
    def workload(self) -> str:
        if self.name is not None:
            return " ".join(f"{name}={value}" for name, value in self.params.items())
        parts = [f"{_span(self.tokens)} tokens" if self.tokens else "uncounted tokens"]
        if self.depth[1]:
            parts.append(f"after {_span(self.depth)}")
        if self.sequences > 1:
            parts.append(f"in {self.sequences} sequences")
        if self.speculative:
            parts.append("with a draft model")
        return " ".join(parts)

    @cached_property
    def settings(self) -> str:
        setup = self.identity.setup
        return " ".join(filter(None, [setup.runtime, setup.backend, self.identity.settings_text]))

    @property
    def measure(self) -> str:
        return ", ".join(filter(None, [self.metric.title, self.workload]))

    @property
    def title(self) -> str:
        return f"{self.subject}: {self.measure[:1].lower()}{self.measure[1:]}"

    @property
    def is_named(self) -> bool:
        """Otherwise its runs may be of anything, on anything."""
        names = self.identity.names()
        return bool(self.name or (names["model"] and names["device"]))

    def json(self) -> dict[str, Any]:
        named = {"metric": self.metric.name, **self.identity.names(), "settings": self.identity.settings_text}
        if self.name is None:
            return named | {"workload": self.workload}
        return named | {"name": self.name, "variant": self.variant, "params": self.params}


def distinct_subjects(all_series: Sequence[Series]) -> list[str]:
    """Each one's subject, with just the settings that tell it from others of that subject."""
    shared: dict[str, set[str]] = {}
    for series in all_series:
        words = set(series.settings.split())
        shared[series.subject] = shared.get(series.subject, words) & words
    return [
        " ".join(
            [
                series.subject,
                *(word for word in series.settings.split() if word not in shared[series.subject]),
            ]
        )
        for series in all_series
    ]


def _span(counts: tuple[int, int]) -> str:
    return "–".join(f"{count:,}" for count in dict.fromkeys(counts))
