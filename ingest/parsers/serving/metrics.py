"""A server's /metrics text, saved, pasted or polled, and what else `watch` notes of a server.

llamacpp:tokens_predicted_total 80
vllm:generation_tokens_total{engine="0",model_name="Qwen/Qwen3-8B"} 27453.0
# roofwatch ollama: {"name":"qwen3:8b","size":6700000000,"size_vram":3900000000}
# roofwatch down: Connection refused
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, NonNegativeInt, ValidationError

from estimator.vocabulary.quants import spell_quant
from ingest.edits import Name
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import positive
from ingest.parsers.serving.counters import (
    NAMES,
    RATIOS,
    RUNTIMES,
    STARTED,
    Sample,
    has_restarted,
    rates_between,
    state_of,
)
from ingest.parsers.serving.server import model_name
from ingest.patterns import lazy_pattern
from ingest.records.kinds import Interval
from ingest.setups import Setup

OLLAMA, DOWN = "# roofwatch ollama: ", "# roofwatch down: "
LONGEST_LINE = 10_000
MOST_SERIES = 2_000
MOST_QUOTED = 8
LARGEST_FIGURE = 1e100  # so that sums and products stay finite

_LINE = lazy_pattern(
    rf"\s{{0,8}}(# (?:HELP|TYPE) )?((?:{'|'.join(RUNTIMES)}):\w{{1,99}}|{STARTED})(?=[{{ \t])"
)
_QUOTED = ("generated", "decode_s", "computed", "prompt", "running")


class _Details(BaseModel, defer_build=True):
    quantization_level: Name | None = None


class OllamaModel(BaseModel, defer_build=True):
    """An entry of /api/ps. One without a name stands for none."""

    name: Name | None = None
    size: NonNegativeInt = 0
    size_vram: NonNegativeInt = 0
    details: _Details | None = None


class _Engine(NamedTuple):
    prefix: str
    model: str
    replica: int


@dataclass
class _Scrape:
    at: datetime | None
    # Some series are split by labels of no interest here. Two names for one figure are not added up.
    values: dict[_Engine, dict[str, float]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(float))
    )
    sources: dict[_Engine, list[Excerpt]] = field(default_factory=lambda: defaultdict(list))
    series: set[object] = field(default_factory=set)
    common: dict[str, float] = field(default_factory=dict)


def lines_that_matter(text: str) -> Iterator[str]:
    for line in text.splitlines():
        if (found := _LINE.match(line)) and not found[1] and (found[2] in NAMES or found[2] == STARTED):
            yield line[:LONGEST_LINE]


class Metrics(Parser):
    format = "prometheus"
    markers = (*(f"{prefix}:" for prefix in RUNTIMES), STARTED, OLLAMA, DOWN)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.scrape: _Scrape | None = None
        self.last: dict[_Engine, tuple[Sample, Sample, datetime | None]] = {}  # settled, newest, and its time
        self.setups: dict[tuple[object, ...], Setup] = {}
        self.setup = Setup()  # of the last interval

    def read(self, line: Line) -> bool:
        if line.text.startswith(DOWN):
            self.finish()
            self.last = {}  # what it did meanwhile has no time
            self._emit((line.excerpt(),), {"running": 0, "is_down": True})
        elif line.text.startswith(OLLAMA):
            self._read_ollama(line)
        elif not (found := _LINE.match(line.text)):
            return False
        elif not found[1] and (found[2] in NAMES or found[2] == STARTED):
            self._read_sample(line)
        return True

    def finish(self) -> None:
        scrape, self.scrape = self.scrape, None
        for engine, sources in scrape.sources.items() if scrape else ():
            assert scrape is not None
            now = scrape.common | {NAMES[name]: value for name, value in scrape.values[engine].items()}
            settled, before, before_at = self.last.get(engine, ({}, {}, None))
            fields = state_of(now) | {"replica": engine.replica}
            if before and has_restarted(before, now):
                settled = now
            elif before or not scrape.at:  # a lone scrape gives the means since the server's start
                window_s = (scrape.at - before_at).total_seconds() if scrape.at and before_at else 0
                fields |= rates_between(settled, before, now, window_s if window_s > 0 else None)
            if not (settled and now.get("running") and now.get("generated") == before.get("generated")):
                settled = now
            self.last[engine] = (settled, now, scrape.at)
            if before or not scrape.at:
                self.setup = self._setup(RUNTIMES[engine.prefix], model_name(engine.model))
                self._emit(tuple(sources[:MOST_QUOTED]), fields)

    def _read_sample(self, line: Line) -> None:
        from prometheus_client.parser import text_string_to_metric_families

        try:
            ((sample,),) = (
                one.samples for one in text_string_to_metric_families(line.text[:LONGEST_LINE].strip())
            )
        except (ValueError, IndexError):
            self.reading.warn(
                line, "This line of the server's metrics is cut off or damaged, and was left out."
            )
            return
        arrival, labels = self.reading.overlay.arrival_of(line.number), sample.labels
        at, series = arrival and arrival.at, (sample.name, *sorted(labels.items()))
        if self.scrape and (series in self.scrape.series or at != self.scrape.at):
            self.finish()
        scrape = self.scrape = self.scrape or _Scrape(at)
        # Every rank of a tensor split reports the same batch.
        is_echo = any(labels.get(rank, "0") != "0" for rank in ("tp_rank", "pp_rank"))
        if is_echo or not 0 <= sample.value < LARGEST_FIGURE or len(scrape.series) >= MOST_SERIES:
            return
        scrape.series.add(series)
        if sample.name == STARTED:
            scrape.common[STARTED] = sample.value
        elif NAMES[sample.name] == "pool":  # it has no model's name
            blocks, size = (positive(labels.get(name)) or 0 for name in ("num_gpu_blocks", "block_size"))
            scrape.common["pool"] = blocks * size
        else:
            replica = labels.get("engine", "0")
            engine = _Engine(
                sample.name.partition(":")[0],
                labels.get("model_name", ""),
                int(replica) if replica.isdecimal() and len(replica) < 5 else 0,
            )
            own, name = scrape.values[engine], sample.name
            own[name] = max(own[name], sample.value) if NAMES[name] in RATIOS else own[name] + sample.value
            if NAMES[name] in _QUOTED:  # a label can hold a path
                end = line.text.find("{") if "/" in engine.model.lstrip("/").partition("/")[2] else -1
                scrape.sources[engine].append(line.excerpt(0, end if end > 0 else None))

    def _read_ollama(self, line: Line) -> None:
        try:
            model = OllamaModel.model_validate_json(line.text[len(OLLAMA) : LONGEST_LINE])
        except ValidationError:
            self.reading.warn(
                line, "This line about Ollama's models is cut off or damaged, and was left out."
            )
            return
        quant = model.details.quantization_level if model.details else None
        self.setup = self._setup("ollama", model.name, quant and spell_quant(quant))
        share = min(model.size_vram / model.size, 1) if model.size else None
        self._emit((line.excerpt(),), {"running": 0, "gpu_share": share})
        if share is not None and 0 < (percent := round(100 * share)) < 100:
            values: dict[str, Any] = {"cpu": 100 - percent, "gpu": percent, "runtime": "ollama"}
            self.reading.emit_notice("split-in-ollama-ps", line.excerpt(), values, last_line=line.number)

    def _setup(self, runtime: str, model: str | None, quant: str | None = None) -> Setup:
        if (key := (runtime, model, quant)) not in self.setups:
            self.setups[key] = Setup().with_identity("log", runtime=runtime, model=model, quant=quant)
        return self.setups[key]

    def _emit(self, sources: tuple[Excerpt, ...], fields: dict[str, Any]) -> None:
        try:
            self.reading.emit(
                Interval.model_validate(
                    {"format": self.format, "sources": sources, "setup": self.setup} | fields
                )
            )
        except ValidationError:
            self.reading.warn(
                sources[0].line, "These metrics hold a figure that no server can have, and were left out."
            )
