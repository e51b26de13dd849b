"""Gathers the labelled times or rates of a line or a table row into one timing for each thing measured."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest.lines import Excerpt
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.free_text import without_free_text
from ingest.parsers.kernels.params import Params, tidy
from ingest.parsers.kernels.units import RateUnit, last_digit, scaled
from ingest.parsers.kernels.vocabulary import UNNAMED, operator_in
from ingest.patterns import lazy_pattern
from ingest.records import Kernel

_STATISTICS = {
    "median": "median|med|p50",
    "stddev": r"std(?:[ _.]{0,2}dev)?|stdev|standard deviation|sd",
    "mean": "mean|average|avg",
    "iqr": "iqr",
    "other": "min|max|minimum|maximum|best|worst|first|last|fastest|slowest|p[0-9]{2,3}|q[13]|variance",
}
_STATISTIC_PATTERNS = {
    # Only at either end of a label: `max pool` and `mean reduce` are operators.
    name: lazy_pattern(rf"(?:^|(?<![a-z0-9]))(?:{words})$|^(?:{words})[ _](?![ _]?(?:pool|reduc|auto))", re.I)
    for name, words in _STATISTICS.items()
}
_PER_CALL = r"(?:per|/)[ _]?(?:call|iter|iteration|it|run|loop|op|launch|step)"
_SAYS_PER_CALL = lazy_pattern(rf"{_PER_CALL}\b", re.I)
_FILLER = lazy_pattern(
    rf"(?<![a-z0-9])(?:(?:(?:running|execution|exec|elapsed|run)[ _]?)?times?|timing|latency|cost|duration|"
    rf"took|takes|taken|elapsed|perf|performance|^vs|{_PER_CALL}|(?:over|of|for) [0-9]+ [a-z]+)"
    r"(?![a-z0-9])(?: (?:for|of|by)\b)?",
    re.I,
)
_RATE_FILLER = lazy_pattern(
    r"(?<![a-z0-9])(?:(?:achieved|effective|measured|mem(?:ory)?)[ _])?"
    r"(?:throughput|bandwidth|bw|speed|achieved|measured|compute)(?![a-z0-9])",
    re.I,
)


class Figure(NamedTuple):
    label: str
    number: str
    unit_ms: float

    @property
    def ms(self) -> float | None:
        return scaled(read_number(self.number), self.unit_ms)


@dataclass
class Measured:
    """The figures of one subject, by statistic. A time that names no statistic is under `time`."""

    subject: str
    figures: dict[str, Figure] = field(default_factory=dict)
    is_per_call: bool = False

    @property
    def centre(self) -> Figure | None:
        return next((self.figures[name] for name in ("median", "mean", "time") if name in self.figures), None)

    def to_kernel(
        self, format: str, sources: tuple[Excerpt, ...], title: str | None, params: Params
    ) -> Kernel | None:
        """Gives None where there is no usable time."""
        centre = self.centre
        if centre is None or centre.ms is None:
            return None
        name, variant = _name_and_variant(self.subject, title)
        spreads = {name: figure.ms for name, figure in self.figures.items()}
        kernel = Kernel(
            format=format,
            sources=sources,
            name=name,
            variant=variant,
            params=params,
            time_ms=centre.ms,
            stddev_ms=spreads.get("stddev"),
            iqr_ms=spreads.get("iqr"),
            resolution_ms=scaled(last_digit(centre.number), centre.unit_ms),
            maybe_loop=not self.is_per_call and set(self.figures) == {"time"},
        )
        return without_free_text(kernel, centre.number)


class Rate(NamedTuple):
    label: str
    number: str
    unit: RateUnit


@dataclass
class Rated:
    """The rates of one subject. Its FLOP/s and its bytes a second are of the same call."""

    subject: str
    rates: dict[str, Rate] = field(default_factory=dict)  # by a kernel's field

    def to_kernel(
        self, format: str, sources: tuple[Excerpt, ...], title: str | None, params: Params
    ) -> Kernel | None:
        """Gives None where there is no usable rate."""
        rates = {name: scaled(read_number(rate.number), rate.unit.scale) for name, rate in self.rates.items()}
        if not any(rates.values()):
            return None
        name, variant = _name_and_variant(self.subject, title)
        kernel = Kernel(
            format=format,
            sources=sources,
            name=name,
            variant=variant,
            params=params,
            tflops=rates.get("tflops"),
            gb_s=rates.get("gb_s"),
        )
        return without_free_text(kernel, next(iter(self.rates.values())).number)


def gather_rates(rates: Iterable[Rate]) -> list[Rated]:
    """Leaves out spreads and extremes."""
    gathered: dict[str, Rated] = {}
    for rate in rates:
        subject, statistic = split_label(_RATE_FILLER.sub(" ", rate.label))
        if statistic in ("median", "mean", "time"):
            gathered.setdefault(subject, Rated(subject)).rates.setdefault(rate.unit.field, rate)
    return list(gathered.values())


def says_per_call(text: str) -> bool:
    return _SAYS_PER_CALL.search(text) is not None


def split_label(label: str) -> tuple[str, str]:
    """`CUBLAS average time` is the subject `CUBLAS` and the statistic `mean`."""
    subject = tidy(_FILLER.sub(" ", label))
    plain = subject.replace("(", "").replace(")", "") if subject.count("(") == 1 else subject
    for statistic, pattern in _STATISTIC_PATTERNS.items():
        for spelling in (subject, plain):
            if found := pattern.search(spelling):
                return tidy(spelling[: found.start()] + spelling[found.end() :]), statistic
    return subject, "time"


def gather(figures: Iterable[Figure]) -> list[Measured]:
    """A statistic with no subject, as the second of `fa2 median 1 ms; std 0.1 ms`, joins the one before."""
    gathered: list[Measured] = []
    by_subject: dict[str, Measured] = {}
    for figure in figures:
        subject, statistic = split_label(figure.label)
        measured = gathered[-1] if gathered and not subject else by_subject.get(subject)
        if measured is None or (statistic in measured.figures and statistic != "other"):
            measured = by_subject[subject] = Measured(subject)
            gathered.append(measured)
        measured.figures[statistic] = figure
        measured.is_per_call |= says_per_call(figure.label)
    return gathered


def _name_and_variant(subject: str, title: str | None) -> tuple[str, str | None]:
    """`bmm fp16` is a variant of bmm. `Custom implementation` is a variant of whatever the title names."""
    first, _, rest = subject.partition(" ")
    if rest and operator_in(first) and not rest.startswith("(") and not operator_in(title or ""):
        return first, rest
    return title or UNNAMED, subject or None
