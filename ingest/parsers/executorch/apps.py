"""ExecuTorch's own benchmark apps: Android's benchmark_results.json, and XCTest's line on iOS. Neither counts tokens.

{"actualValue": 42.1, "benchmarkModel": {"name": "llama3_2_1b", ...}, "deviceInfo": {...}, "metric": "token_per_sec"}
Test Case '-[LLMTests test_generate_llama3_2_1b_pte_..._iPhone16_1]' measured [Tokens Per Second, t/s] average: 41.2
"""

from ingest.dates import time_of
from ingest.guesses import from_model_file
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import positive
from ingest.parsers.json_fields import Fields, JsonFieldsParser
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

NAME_PARTS = ("name", "backend", "quantization")  # the app splits the file's name at its last two underscores
LOAD, RATE = "llm_model_load_time(ms)", "token_per_sec"

_MEASURED = lazy_pattern(
    r"measured \[Tokens Per Second, t/s\](?: average: ([0-9.]{1,20}),(?:.{0,80}?values: \[([0-9., ]{1,2000})\])?)?"
)
_TEST_MODEL = lazy_pattern(r"test_generate_(\w{1,200}?)_pte")
_TEST_DEVICE = lazy_pattern(r"_(iPhone|iPad|Mac)([0-9]{1,2})_([0-9]{1,2})\]")


def _setup_of(model_file: str, device: str | None) -> Setup:
    setup = Setup().with_identity("guess", **from_model_file(f"{model_file}.pte"))
    return setup.with_identity("log", runtime="executorch", device=device)


class Minibench(JsonFieldsParser):
    """Each metric is an object of its own. Those of one model on one phone make a run, until one comes again."""

    format = "executorch-android"
    markers = ('"actualValue"',)
    figures = frozenset({"actualValue"})
    context = frozenset({"metric", "arch", *NAME_PARTS})

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._names: dict[str, str] = {}
        self._metrics: dict[str, float | None] = {}
        self._sources: list[Excerpt] = []

    def take(self, fields: Fields, is_whole: bool) -> None:
        values = fields.values
        if not is_whole:
            self.reading.warn(fields.sources[0].line, "This metric's JSON is cut off, and was left out.")
        if not (is_whole and values.get("metric") in (LOAD, RATE)):
            return
        names = {key: values[key] for key in (*NAME_PARTS, "arch") if values.get(key)}
        if values["metric"] in self._metrics or names != self._names:
            self._emit()
        self._names = names
        self._metrics[values["metric"]] = positive(values["actualValue"])
        self._sources += fields.sources

    def finish(self) -> None:
        super().finish()
        self._emit()

    def _emit(self) -> None:
        metrics, sources, self._metrics, self._sources = self._metrics, tuple(self._sources), {}, []
        if metrics.get(RATE):
            run = {"format": self.format, "sources": sources, "setup": self._setup()}
            self.reading.emit_run(run | {"decode_tps": metrics[RATE], "load_ms": metrics.get(LOAD)})
        elif sources:
            self.reading.warn(sources[0].line, f"This benchmark has no {RATE} above zero, and was left out.")

    def _setup(self) -> Setup:
        names = self._names
        setup = _setup_of("_".join(names[key] for key in NAME_PARTS if key in names), names.get("arch"))
        is_split_well = (
            setup.backend and setup.backend == from_model_file(f"{names.get('backend')}.pte")["backend"]
        )
        return setup.with_identity("guess", model=names.get("name")) if is_split_well else setup


class XcTest(Parser):
    format = "executorch-ios"
    markers = ("measured [Tokens Per Second",)

    def read(self, line: Line) -> bool:
        found = _MEASURED.search(line.text)
        if not (found and positive(found[1])):
            self.reading.warn(line, "This XCTest line is cut off or has no rate, and was left out.")
            return True
        model, device = _TEST_MODEL.search(line.text), _TEST_DEVICE.search(line.text)
        self.reading.emit_run(
            {
                "format": self.format,
                "sources": (line.excerpt(*found.span()),),
                "setup": _setup_of(model[1] if model else "", device and "{}{},{}".format(*device.groups())),
                "at": time_of(line),
                "decode_tps": positive(found[1]),
                "samples_tps": tuple(filter(None, map(positive, (found[2] or "").split(",")))),
            }
        )
        return True
