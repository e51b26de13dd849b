"""Follows which llama.cpp process is printing, so that a header holds for the runs after it."""

from collections import deque
from dataclasses import dataclass, field

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Reading, RunFields
from ingest.parsers.figures import MB_PER_MIB, also_citing
from ingest.parsers.llama.eras import Era, year_of
from ingest.parsers.llama.header import Header
from ingest.parsers.llama.relay import RELAYED_FORMAT, Relay
from ingest.parsers.open_notices import OpenNotices
from ingest.setups import Setup

MOST_HELD_RUNS = 500
MOST_SLOTS = 1024
RECENT_RUNS = 16


@dataclass(slots=True)
class ServerRequest:
    """What a server's other lines say about one request."""

    task: str | None
    is_running: bool = False
    overlapped: bool = False
    speculative: bool = False
    draft_acceptance: float | None = None
    accepted_tokens: int | None = None
    accept_length: float | None = None
    cached_tokens: int | None = None
    final_tokens: int | None = None  # in the context at its release


@dataclass
class Process:
    reading: Reading
    header: Header = field(default_factory=Header)
    first_line: Line | None = None  # of its header
    has_runs: bool = False
    has_ended: bool = False
    requests: dict[str, ServerRequest] = field(default_factory=dict)  # by slot
    reporting: ServerRequest | None = None  # whose timings come next
    reused_tokens: int | None = None  # by the next library call
    summed_tokens: int = 0  # in a benchmark's rows, which the library's counters will add up
    recent: deque[RunFields] = field(default_factory=lambda: deque(maxlen=RECENT_RUNS))
    # The memory table comes at exit and may be all that names the device, so runs wait for it.
    _held: list[RunFields] = field(default_factory=list)
    _is_holding: bool = True
    _has_fresh_table: bool = False
    _setups: dict[bool, Setup] = field(default_factory=dict)
    _stamps: dict[Era, RunFields] = field(default_factory=dict)

    def setup(self, speculative: bool = False) -> Setup:
        if speculative not in self._setups:
            self._setups[speculative] = self.header.setup(speculative)
        return self._setups[speculative]

    def change(self) -> Header:
        """The header, to write to. Runs so far keep it as it was."""
        self._release()
        self._setups, self._stamps = {}, {}
        return self.header

    def name_runtime(self, runtime: str) -> None:
        """It is for a line that shows a wrapper only after its first runs, which it describes too."""
        if "runtime" not in self.header.facts and self._is_holding:
            self.header.facts["runtime"], self._setups = runtime, {}

    def memory_table(self) -> Header | None:
        """The header, to write a row of the memory table to, which describes the runs before it too."""
        if not self._is_holding:
            return None  # too late for the first runs, and the last ones must not seem another set-up
        if not self._has_fresh_table:
            self.header.in_memory_table.clear()
        self._has_fresh_table, self._setups = True, {}
        return self.header

    def add_memory(self, mib: int, source: Excerpt) -> None:
        """A row of the table at exit. Buffers are reserved ahead and kept, so their sum is the process's peak."""
        if mib and self._held:
            run = self._held[-1]
            run["memory_mb"] = run.get("memory_mb", 0) + mib * MB_PER_MIB
            run["sources"] = also_citing(run["sources"], source)

    def request(self, slot: str, task: str | None, is_launch: bool) -> ServerRequest:
        request = self.requests.get(slot)
        if request is None or is_launch or (task and task != request.task):
            request = ServerRequest(task)
            if len(self.requests) < MOST_SLOTS:
                self.requests[slot] = request
        return request

    def stamps(self, era: Era) -> RunFields:
        """The build, its year, the warm-up and drafting, for a run printed in the manner of this era."""
        if era not in self._stamps:
            header = self.header
            number = header.number("build")
            self._stamps[era] = {
                "build": str(number) if number and number > 1 else None,
                "commit": header.facts.get("commit"),
                "runtime_year": year_of(era.within(header.era), number),
                "warmed_up": True if "warm-up" in header.facts else None,
                "speculative": header.is_speculative,
                "draft_method": header.facts.get("draft") or None,
            }
        return self._stamps[era]

    def add(self, run: RunFields, era: Era) -> None:
        self.has_runs = True
        if self._has_fresh_table or len(self._held) == MOST_HELD_RUNS:
            self._is_holding = len(self._held) < MOST_HELD_RUNS
            self._release()
        run = self.stamps(era) | run
        self.recent.append(run)
        if self._is_holding and not self.has_ended:
            self._held.append(run)
        else:
            self._emit(run)

    def has_reported(self, figures: tuple[float | None, float | None], format: str, step: float) -> bool:
        """Says whether a recent run in another format has these two rates. Each vouches for one repeat."""
        for run in self.recent:
            rates = zip(figures, (run.get("prefill_tps"), run.get("decode_tps")), strict=True)
            misses = [abs(ours - theirs) - theirs / 2000 for ours, theirs in rates if ours and theirs]
            if run["format"] != format and misses and max(misses) <= step:
                self.recent.remove(run)
                return True
        return False

    def end(self) -> None:
        self._release()
        self.has_ended = True

    def _release(self) -> None:
        for run in self._held:
            self._emit(run)
        self._held, self._has_fresh_table = [], False

    def _emit(self, run: RunFields) -> None:
        run["setup"] = self.setup(run["speculative"])
        if run["format"] == RELAYED_FORMAT:
            run = self.reading.shared(Relay).with_reply(run)
        self.reading.emit_run(run)


class Processes:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.current = Process(reading)
        self.has_finished_request = False
        self.first_header: Setup | None = None  # that gives a model's shape

    def start_another(self) -> None:
        ended, self.current = self.current, Process(self.reading)
        ended.end()
        if ended.has_runs or ended.header.loads[-1].facts:
            self.reading.shared(OpenNotices).start_process()
        if ended.first_line is None:
            return
        setup = ended.setup()
        if setup.architecture and not self.first_header:
            self.first_header = setup
        if not ended.has_runs and (setup.model_file or setup.architecture or setup.params_b):
            self.reading.warn(
                ended.first_line,
                f"A llama.cpp start-up ({_describe(setup)}) has no timings after it. They are printed when "
                "a request or the program ends: run one, and include the end of the log.",
            )


def _describe(setup: Setup) -> str:
    count = (
        f"{setup.device_count} × " if (setup.device_count or 1) > 1 and "+" not in str(setup.device) else ""
    )
    layers = setup.hardware.offloadable_layers
    parts = (
        setup.model or setup.model_file,
        setup.params_b and f"{setup.params_b:.4g} B parameters",
        setup.quant,
        setup.device and f"on {count}{setup.device}",
        layers and f"{setup.settings.gpu_layers} of {layers} layers offloaded",
    )
    return ", ".join(str(part) for part in parts if part) or "of an unnamed model"
