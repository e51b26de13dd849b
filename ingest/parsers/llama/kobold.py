"""KoboldCpp's line for each request, and the summary and CSV of its benchmark.

CtxLimit:10584/12288, Amt:31/250, Init:0.05s, Process:14.65s (1.4ms/T = 720.49T/s), Generate:8.12s (3.82T/s), ...
CtxLimit:2381/16384, Init:0.01s, Processed:2181 in 0.68s (3207.35T/s), Generated:200/200 in 5.31s (37.66T/s), ...
ProcessingSpeed: 406.84T/s
"""

import re
from collections.abc import Mapping, Sequence

from ingest.dates import date_or_none, time_of
from ingest.guesses import file_name, from_model_file
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading, RunFields
from ingest.parsers.delimited import DelimitedParser, cite_cells
from ingest.parsers.figures import check_rate, positive, prefill_only, whole
from ingest.parsers.llama.process import Processes
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

FORMAT = "koboldcpp"
STEP_S = 0.01
LONGEST_REQUEST = 300
# A word in the name of the library that it loaded.
BACKENDS = {"cublas": "cuda", "hipblas": "rocm", "vulkan": "vulkan", "clblast": "opencl", "openblas": "cpu"}
FIGURES = ("maxctx", "genamount", "processingtime", "processingspeed", "generationtime", "generationspeed")

_NUMBER = r"([0-9.,]{1,12})"
_TIMED = rf"{_NUMBER}s \((?:[^=()]{{1,20}}= ?)?([0-9.,]{{1,12}}|inf|-?nan)T/s\)"
_CONTEXT = lazy_pattern(r"(?:CtxLimit|ContextLimit): ?([0-9]{1,9})/[0-9]")
# A request's fields are read by label, as versions move the counts between them.
_AMOUNT = lazy_pattern(r"(?:Amt|Generated): ?([0-9]{1,9})/[0-9]")
_PREFILL = lazy_pattern(rf"Process(?:ing|ed)?: ?(?:([0-9]{{1,9}}) in )?{_TIMED}")
_DECODE = lazy_pattern(rf"Generat(?:e|ion|ed): ?(?:[0-9]{{1,9}}/[0-9]{{1,9}} in )?{_TIMED}")
_PROGRESS = lazy_pattern(
    r"(Processing Prompt|Generating)(?: \[\w{1,9}\])? \(([0-9]{1,9}) / [0-9]{1,9} tokens\)"
)
_SUMMARY = lazy_pattern(
    rf"\b(?:({'|'.join(FIGURES)}): ?{_NUMBER}(?:s|T/s)?|^(flags|backend|model): (.{{1,400}}))", re.I
)


def _setup(reading: Reading, printed: Mapping[str, str]) -> Setup:
    process = reading.shared(Processes).current
    process.has_runs = True
    setup = process.setup().with_identity("log", runtime=FORMAT)
    if "rowsplit" in printed.get("flags", ""):
        setup = setup.model_copy(update={"settings": setup.settings.model_copy(update={"split": "tensor"})})
    if setup.architecture:
        return setup
    backend = next((name for word, name in BACKENDS.items() if word in printed.get("backend", "")), None)
    named = from_model_file(file_name(printed.get("model", "")))
    return setup.with_identity("guess", backend=backend, **named)


def _tokens(seconds: float | None, tps: float | None) -> int | None:
    return round(seconds * tps) if seconds and tps else None


def _benchmark_run(reading: Reading, printed: Mapping[str, str], sources: Sequence[Excerpt]) -> RunFields:
    """The benchmark fills the whole context but for the reply."""
    prefill_s, prefill_tps, decode_s, decode_tps = (positive(printed.get(key)) for key in FIGURES[2:])
    capacity = whole(printed.get("maxctx"))
    generated = whole(printed.get("genamount")) or _tokens(decode_s, decode_tps)
    return {
        "format": FORMAT,
        "sources": tuple(sources),
        "setup": _setup(reading, printed),
        "at": date_or_none(printed.get("timestamp")),
        "prompt_tokens": capacity - generated if capacity and generated else _tokens(prefill_s, prefill_tps),
        "prefill_tps": prefill_tps,
        "generated_tokens": generated,
        "decode_tps": decode_tps,
        "depth": 0,
    }


class KoboldLines(Parser):
    format = FORMAT
    markers = (
        *(
            "CtxLimit:",
            "ContextLimit:",
            "Processing Prompt",
            "Generating (",
            "Flags: NoAVX2",
            "Backend: kobold",
            "MaxCtx:",
        ),
        *("GenAmount:", "ProcessingTime:", "ProcessingSpeed:", "GenerationTime:", "GenerationSpeed:"),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.counts: dict[str, int] = {}  # from the progress lines of the request that ends next
        self.last_decode_tps: float | None = None
        self.summary: dict[str, str] = {}
        self.sources: list[Excerpt] = []

    def read(self, line: Line) -> bool:
        self.counts |= {phase: int(count) for phase, count in _PROGRESS.findall(line.text)}
        if request := _CONTEXT.search(line.text):
            self._read_request(line, request)
        fields = list(_SUMMARY.finditer(line.text))
        for found in fields:
            key = (found[1] or found[3]).lower()
            if key in self.summary:
                self.finish()
            if key != "generationspeed" or found[0].endswith("T/s"):
                self.summary[key] = found[2] or found[4]
            self.sources += [line.excerpt(*found.span())] if found[1] else []
            if key == "generationspeed":
                self.finish()
        self.following = "backend" in self.summary and not self.sources and bool(fields or ":" in line.text)
        return bool(request or self.sources or any(found[1] for found in fields))

    def finish(self) -> None:
        summary, sources, self.summary, self.sources = self.summary, self.sources, {}, []
        if not sources:
            return
        decode_tps = positive(summary.get("generationspeed"))
        if not decode_tps:
            self.reading.warn(sources[0].line, "This KoboldCpp benchmark is cut off, and was left out.")
        # The summary repeats the request line above it.
        elif abs(decode_tps - (self.last_decode_tps or 0)) > 0.011:
            self.reading.emit_run(_benchmark_run(self.reading, summary, sources))
        self.last_decode_tps = None

    def _read_request(self, line: Line, found: re.Match[str]) -> None:
        counts, self.counts = self.counts, {}
        amount, prefill, decode = (
            field.search(line.text, found.start(), found.start() + LONGEST_REQUEST)
            for field in (_AMOUNT, _PREFILL, _DECODE)
        )
        if not (prefill and decode):
            self.reading.warn(line, "This KoboldCpp line is cut off or in an unknown form, and was left out.")
            return
        prefill_s, prefill_tps = positive(prefill[2]), positive(prefill[3])
        decode_s, decode_tps = positive(decode[1]), positive(decode[2])
        generated = whole(amount and amount[1]) or _count(counts.get("Generating"), decode_s, decode_tps)
        context = max(int(found[1]) - (generated or 0), 0)
        prompt = whole(prefill[1])
        check_rate(self.reading, line, prefill_tps, prompt, prefill_s and 1000 * prefill_s, 1000 * STEP_S)
        if prompt is None:
            prompt = _count(counts.get("Processing Prompt", context), prefill_s, prefill_tps)
        self.last_decode_tps = decode_tps
        self.reading.emit_run(
            {
                "format": FORMAT,
                "sources": (line.excerpt(found.start(), max(prefill.end(), decode.end())),),
                "setup": _setup(self.reading, {}),
                "at": time_of(line),
                "prompt_tokens": prompt,
                "prefill_tps": prefill_only(prompt, prefill_tps) if prompt else None,
                "generated_tokens": generated,
                "decode_tps": None if generated == 1 else decode_tps,
                "depth": max(context - (prompt or 0), 0),
            }
        )


def _count(printed: int | None, seconds: float | None, tps: float | None) -> int | None:
    """The printed count if the rounded time and rate allow it: a progress line may be a stale one."""
    if printed and seconds and tps and abs(printed - seconds * tps) <= STEP_S * (tps + seconds):
        return printed
    return _tokens(seconds, tps)


class KoboldCsv(DelimitedParser):
    format = FORMAT
    markers = ("GenerationSpeed", "generationspeed", "GENERATIONSPEED")
    required = frozenset({"processingspeed", "generationspeed"})

    def take(self, line: Line, cells: list[str]) -> bool:
        row = dict(zip(self.heads, cells, strict=False))
        if not (whole(row.get("maxctx")) and "kobold" in row.get("backend", "").lower()):
            return False
        if not (positive(row.get("generationspeed")) and row.get("totaltime")):
            self.reading.warn(line, "This KoboldCpp row is cut off, and was left out.")
        else:
            sources = cite_cells(line, cells, (head in FIGURES for head in self.heads))
            self.reading.emit_run(_benchmark_run(self.reading, row, sources))
        return True
