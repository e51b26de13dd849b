"""What a series is of: its set-up, metric and workload, in words and as facts to match on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Self

from estimator.vocabulary.backends import backend_title
from estimator.vocabulary.settings import spell_setting
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.workloads import WorkloadSpan, spell_span
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.metrics import METRICS, ORDERED_BY, Metric
from roofwatch.wording import FIELD_TITLES

Facts = Mapping[str, str]  # what is unknown is absent

WORKLOAD = "workload"
PARAMETER = "parameter "
_OFFERED = {
    "concurrency": "concurrency {:,}",
    "request_rate": "{:g} requests/s",
    "requests": "a total of {:,} requests",
}


@dataclass(frozen=True)
class Series:
    key: int  # changes with a name or an upgrade, so links and marks name a run instead
    family: int  # shared by series that differ only in settings
    metric: Metric
    identity: Identity
    count: int
    last_at: datetime  # of the run that was measured last, which may be of an old commit
    ordered_by: str  # the weakest evidence among its runs
    tokens: tuple[int, int] | None  # fewest and most
    depth: tuple[int, int]
    sequences: int
    speculative: bool
    workload_key: int | None
    name: str | None  # these three are a kernel's; a load test's `params` are the offered load
    variant: str | None
    params: dict[str, Any]

    @classmethod
    def of(cls, row: dict[str, Any], workspace: Workspace) -> Self:
        return cls(
            key=row["series"],
            family=row["family"],
            metric=METRICS[row["metric"]],
            identity=workspace.identities[row["identity_id"]],
            count=row["count"],
            last_at=row["last_at"],
            ordered_by=ORDERED_BY[row["ordered_by"]],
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
    def names(self) -> dict[str, Any]:
        return self.identity.names()

    @cached_property
    def facts(self) -> Facts:
        """What a comparison matches on."""
        settings = self.identity.setup.settings
        facts = {
            "metric": self.metric.name,
            **self.names,
            "name": self.name,
            "variant": self.variant,
            "sequences": self.sequences,
            "speculative_decoding": self.speculative,
            WORKLOAD: self.workload_key,
            **settings.stated(),
            **{PARAMETER + name: value for name, value in self.params.items()},
        }
        if facts["device"]:
            facts["device_count"] = facts["device_count"] or 1
        return {name: str(spell_setting(value)) for name, value in facts.items() if value is not None}

    def fact(self, field: str) -> str | None:
        """A field of its identity, its `place`, or a kernel's `name`."""
        value: str | None = self.names[field] if field in self.names else getattr(self, field)
        return value

    @cached_property
    def model(self) -> str:
        return self.identity.model_title

    @cached_property
    def place(self) -> str | None:
        """Its machine, else its device."""
        return self.names["machine"] or self.identity.devices_title() or None

    @cached_property
    def subject(self) -> str:
        if self.name is not None:
            return " ".join(filter(None, [self.name, self.variant, self.place and f"on {self.place}"]))
        benchmark = dict(self.identity.setup.settings.other).get("benchmark")  # of an imported history
        return f"{benchmark or self.model} on {self.place or 'an unknown device'}"

    @cached_property
    def workload(self) -> str:
        if self.metric.is_of_process:
            return ""
        if self.name is not None:
            return " ".join(f"{name}={value}" for name, value in self.params.items())
        if self.metric.is_of_load:
            offered = [_OFFERED[name].format(value) for name, value in self.params.items()]
            sizes = (
                [f"{spell_span(self.depth)} tokens in and {spell_span(self.tokens)} out"]
                if self.tokens
                else []
            )
            return (
                ", ".join([*offered, *sizes, *["with a draft model"] * self.speculative])
                or "an unstated load"
            )
        return str(self.span)

    @property
    def span(self) -> WorkloadSpan:
        return WorkloadSpan(self.tokens, self.depth, self.sequences, self.speculative)

    @property
    def has_mixed_workloads(self) -> bool:
        return self.span.is_mixed(self.metric.timed)

    @cached_property
    def settings(self) -> str:
        names = self.names
        words = [
            names["runtime"],
            backend_title(names["backend"]),
            self.identity.settings_text,
            names["host"],
            names["host_memory"],
        ]
        return " ".join(filter(None, words))

    @cached_property
    def measure(self) -> str:
        return ", ".join(filter(None, [self.metric.title, self.workload]))

    @property
    def title(self) -> str:
        return f"{self.subject}: {self.measure[:1].lower()}{self.measure[1:]}"

    @property
    def is_named(self) -> bool:
        """Otherwise its runs may be of anything, on anything."""
        return bool(self.name or (self.names["model"] and self.place))

    def json(self) -> dict[str, Any]:
        named = {"metric": self.metric.name, **self.names, "shape": self.identity.shape}
        named["settings"] = self.identity.settings_text
        if self.name is None:
            return named | {"workload": self.workload}
        return named | {"name": self.name, "variant": self.variant, "params": self.params}


def distinct_subjects(all_series: Sequence[Series]) -> list[str]:
    """Gives each one's subject, with just the device and settings that tell it from others of that subject."""
    details = [[series.names["device"] or "", *series.settings.split()] for series in all_series]
    shared: dict[str, set[str]] = {}
    for series, words in zip(all_series, details, strict=True):
        shared[series.subject] = shared.get(series.subject, set(words)) & set(words)
    return [
        " ".join([series.subject, *(word for word in words if word and word not in shared[series.subject])])
        for series, words in zip(all_series, details, strict=True)
    ]


def dimension_title(name: str) -> str:
    return FIELD_TITLES.get(name, name).lower().replace("_", " ").removeprefix(PARAMETER)


def differences(base: Facts, new: Facts) -> tuple[str, ...]:
    said = []
    for name in {**base, **new}:
        before, after = base.get(name), new.get(name)
        if before == after or name == WORKLOAD:
            continue
        title = dimension_title(name)
        if before is None or after is None:
            said.append(f"only the {'base' if before else 'new'} side gives its {title} ({before or after})")
        elif {before, after} == {"on", "off"}:
            said.append(f"{title} went {after}")
        else:
            said.append(f"{title} went from {before} to {after}")
    return tuple(said)
