"""What a runner's other lines say about it. Its statistics name no model, back end or device."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from estimator.vocabulary.settings import Settings
from ingest.guesses import file_name, from_model_file
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import MB_PER_MIB, positive, whole
from ingest.parsers.open_notices import OpenNotices
from ingest.parsers.shell import model_in_command
from ingest.patterns import lazy_pattern
from ingest.setups import Hardware, NamedFile, Setup

_FACTS = {
    "threads": lazy_pattern(r"Resetting threadpool (?:with num threads =|to) ([0-9]{1,4})"),
    "runner": lazy_pattern(r"(?:runner|module): model_path=([^\s,]{1,400})"),
    "family": lazy_pattern(r"--decoder_model_version[ =]([\w.-]{1,60})"),
    "mode": lazy_pattern(r"eval mode=([0-9])"),
}
_GRAPH = lazy_pattern(r"prompt tokens \(AR-([0-9]{1,6})")
_POSITION = lazy_pattern(r"given (start_pos|pos_) ([0-9]{1,9}), num_prompt_tokens ([0-9]{1,9})")
_PEAK_RSS = lazy_pattern(r"RSS after finishing text generation: ([0-9.]{1,30}) MiB")
LOOKAHEAD_MODE = "2"


class PeakMemory(NamedTuple):
    mb: float
    source: Excerpt


@dataclass
class Runner:
    """One process."""

    facts: dict[str, str] = field(default_factory=dict)
    has_runs: bool = False
    warmed_up: bool | None = None
    depth: int | None = None  # of the run whose statistics come next
    peak_memory: PeakMemory | None = None  # the same
    sampling_ms: float = 0  # as last reported; it adds up until the runner is reset
    _built: tuple[dict[str, str], Setup] | None = None

    def setup(self) -> Setup:
        if self._built is None or self._built[0] != self.facts:
            self._built = (dict(self.facts), self._build())
        return self._built[1]

    def _build(self) -> Setup:
        facts = self.facts
        model_file = facts.get("runner") or facts.get("command")
        sources: tuple[Literal["command", "runner"], ...] = ("command", "runner")
        memory_bytes = whole(facts.get("gpu bytes"))
        setup = Setup(
            model_file=model_file,
            named_files=tuple(NamedFile(by=by, model_file=facts[by]) for by in sources if by in facts),
            settings=Settings(threads=whole(facts.get("threads")), graph_tokens=whole(facts.get("graph"))),
            hardware=Hardware(device_memory_gb=memory_bytes / 1e9 if memory_bytes else None),
        )
        setup = setup.with_identity("guess", **from_model_file(model_file or ""))
        setup = setup.with_identity("guess", model=facts.get("family"))
        return setup.with_identity("log", runtime="executorch", backend=facts.get("backend"))


class Runners:
    def __init__(self, reading: Reading) -> None:
        self.notices = reading.shared(OpenNotices)
        self.current = Runner()

    def starting(self) -> Runner:
        """Serves a line that is printed only at start-up: after a run, it is from the next process."""
        if self.current.has_runs:
            self.notices.start_process()
            self.current = Runner()
        return self.current


class RunnerLines(Parser):
    format = "executorch-runner"
    markers = (
        *("Resetting threadpool", "model_path=", ".pte", "--decoder_model_version", "eval mode=", "(AR-"),
        *("[Qnn ExecuTorch]", "Warmup run finished", ", num_prompt_tokens ", "aoti_cuda_blob"),
        "RSS after finishing",
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.runners = reading.shared(Runners)

    def read(self, line: Line) -> bool:
        text = line.text
        if "RSS after" in text and (rss := _PEAK_RSS.search(text)):
            if mib := positive(rss[1]):  # 0 on Apple's systems and Windows
                self.runners.current.peak_memory = PeakMemory(mib * MB_PER_MIB, line.excerpt(*rss.span()))
            return False
        if asked := model_in_command(text, ".pte"):
            self.runners.starting()
            self.runners.current = Runner({"command": asked})
        for key, pattern in _FACTS.items():
            if found := pattern.search(text):
                self.runners.starting().facts[key] = file_name(found[1])
        if "[Qnn ExecuTorch]" in text:
            is_start = "create QNN" in text or "Initialize Qnn" in text
            (self.runners.starting() if is_start else self.runners.current).facts["backend"] = "qnn"
        runner = self.runners.current
        if "aoti_cuda_blob" in text:
            runner.facts["backend"] = "cuda"
        if graph := _GRAPH.search(text):
            if runner.facts.get("graph", graph[1]) != graph[1]:
                runner = self.runners.starting()
            runner.facts |= {"graph": graph[1], "backend": "qnn"}
        if "Warmup run finished" in text:
            runner.warmed_up = True
        if position := _POSITION.search(text):
            at, prompt_tokens = int(position[2]), int(position[3])
            # `pos_` is printed after the prefill in newer runners, and so includes the prompt.
            runner.depth = at - prompt_tokens if position[1] == "pos_" and at >= prompt_tokens else at
        return False
