"""Tunes llama.cpp for one model: checks the machine, searches, and confirms the winner against the defaults."""

import io
import math
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean
from typing import IO

import psutil

from estimator.plan import USUAL_MICRO_BATCH
from estimator.runtime import LLAMA_CPP, find_runtime
from estimator.serving.commands import ALL_LAYERS
from estimator.vocabulary.settings import SettingValue
from estimator.workload import PHASES, Phase
from ingest.errors import UnusableInput
from ingest.loading import load_logs, records_of
from ingest.sources import Unpacker
from roofwatch.collect.command_lines import model_file_at, parts_of
from roofwatch.collect.programs import Interruption
from roofwatch.collect.recording import Recorder
from roofwatch.collect.tuning.bench import Bench, OutOfTime, Result, Test
from roofwatch.collect.tuning.build import Build
from roofwatch.collect.tuning.planning import Job, best_guess, plain_point, space_for
from roofwatch.collect.tuning.search import Search
from roofwatch.collect.tuning.space import ALL_ON_CPU, Point, Space, Trial, micro_batches, trials_of
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.diagnosis import diagnose
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.serving.targets import Target
from roofwatch.diagnose.sweeps.choice import LEAST_GAIN
from roofwatch.stats.paired import FEWEST_PAIRS, Gain, paired_gain

Settings = Mapping[str, SettingValue]

USUAL_PAIRS, MOST_PAIRS = 5, 8
MOST_CONFIRMING_SHARE = 0.5  # of the time
LEAST_FREE_SHARE = 0.75  # of a card; a desktop takes less than the rest
FIT_MARGIN_MIB = 1024  # llama-server's default
BEYOND_TUNING = (
    "slow-cpu-build",
    "debug-build",
    "x86-on-arm",
    "cpu-fallback",
    "busy-machine",
    "clocks-limited",
)


@dataclass(frozen=True)
class Tuned:
    job: Job
    settings: Settings  # to use
    defaults: Settings
    command: str
    best_tried: Settings  # which the defaults may have beaten in the end
    measured_gain: Gain | None  # of that; None where it was not confirmed, or is the defaults
    pairs: int
    speeds: Mapping[Phase, tuple[float | None, float | None]]  # of the defaults, and of `settings`
    tests: Mapping[Phase, Test]
    results: Sequence[tuple[Trial, Result]]
    obstacles: Sequence[Finding]  # that no setting can mend
    notes: Sequence[str]
    is_searched: bool  # to the end
    was_interrupted: bool

    @property
    def gain(self) -> Gain | None:
        """It is 0 where the defaults stay, and None where nothing was confirmed."""
        if self.settings == self.defaults:
            return None if self.was_interrupted and not self.is_searched else Gain(0, 0, 0)
        return self.measured_gain


def tune_model(
    model: str,
    job: Job,
    build: Build,
    recorder: Recorder,
    known: UserCatalog,
    budget: tuple[float, float],
    tell: Callable[[str], None],
) -> Tuned:
    """`budget` is its start and end on the monotonic clock. Every trial that gives a speed is recorded."""
    path, machine = Path(model), recorder.machine
    file = model_file_at(path)
    free_ram_gb = min(psutil.virtual_memory().available / 1e9, machine.memory_gb or math.inf)
    space = space_for(file, job, build, machine, free_ram_gb, known)
    plain = plain_point(space, build, job)
    with _without_commas(path) as usable, Interruption.deferred():
        bench = Bench(build, str(usable), job.request, recorder, tell, *budget)
        return _Tuner(model, job, space, plain, bench, known).run()


class _Tuner:
    def __init__(
        self, model: str, job: Job, space: Space, plain: Point, bench: Bench, known: UserCatalog
    ) -> None:
        self.model, self.job, self.space, self.plain, self.bench, self.known = (
            model,
            job,
            space,
            plain,
            bench,
            known,
        )
        self.notes, self.is_searched = list(_about_the_gpus(bench.build, space, plain)), False

    def run(self) -> Tuned:
        bench, space = self.bench, self.space
        for note in self.notes:
            bench.tell(note)
        start = self._prepare()
        assert bench.first is not None
        first = replace(bench.recorder, log=io.BytesIO())
        first.keep(bench.first)
        for finding in self._obstacles(first.log):
            bench.tell(f"No setting can mend this: {finding.message}")
        search = Search(space, start, bench.measure)
        end = bench.deadline
        with suppress(OutOfTime):
            search.seconds(start)
            bench.deadline -= min(USUAL_PAIRS * self._pair_s(), MOST_CONFIRMING_SHARE * (end - bench.started))
            search.run()
            search.prefer(self.plain)
            self.is_searched = True
        bench.deadline = end
        if not search.has_measured(search.best):
            failures = (result.failure for _, result in bench.results if result.failure)
            raise UnusableInput(next(failures, _stopped_early()))
        if not (self.is_searched or Interruption.is_asked):
            self.notes.append("The time ran out before the search had ended. Give more --minutes.")
        return self._confirmed(space.settings(search.best))

    def _prepare(self) -> Point:
        """Sizes the tests, and gives the point to start from. Where that does not load, more layers leave the GPU."""
        bench, space = self.bench, self.space
        guess = best_guess(space, self.plain, self.job.request)
        lines = sum(len(line) for axis in space.axes for line in space.lines(guess, axis))
        allowed_s = (bench.deadline - time.monotonic()) / (1.5 * lines + 4 * USUAL_PAIRS)
        further = (
            guess._replace(more_layers=more) for more in space.axes["more_layers"] if more > guess.more_layers
        )
        failure = None
        for point in filter(space.deployment, (guess, *further)):
            try:
                prefill, decode = space.trials(point)
                failure = bench.size_tests(prefill, decode, allowed_s)
            except OutOfTime:
                raise UnusableInput(_stopped_early()) from None
            if not failure:
                return self._within_tests(point)
        raise UnusableInput(str(failure))

    def _within_tests(self, point: Point) -> Point:
        """A micro-batch cannot be judged with a prompt that is shorter than it and than the real one."""
        tested, wanted = self.bench.tests["prefill"].tokens, round(self.job.request.prompt_tokens)
        if tested == wanted:
            return point
        sizes = (
            [size for size in micro_batches(wanted) if size <= tested] if tested >= USUAL_MICRO_BATCH else []
        )
        self.space.axes["micro_batch"] = sizes
        untried = f"micro-batches over {tested:,} were" if sizes else "the micro-batch was"
        self.notes.append(
            f"The prompt was cut to {tested:,} tokens to keep to the time, so {untried} not tried."
        )
        usual = point._replace(micro_batch=self.plain.micro_batch)
        return point if point.micro_batch in sizes or not self.space.deployment(usual) else usual

    def _obstacles(self, log: IO[bytes]) -> list[Finding]:
        log.seek(0)
        logs, _ = load_logs(Unpacker().sources("trials", io.BytesIO(log.read())))
        findings = diagnose(records_of(logs), self.known, Target(None, None)).findings
        # Each setting that was tried is a set-up of its own, with the same finding.
        by_rule = {finding.rule: finding for finding in reversed(findings) if finding.rule in BEYOND_TUNING}
        return list(by_rule.values())[::-1]

    def _pair_s(self) -> float:
        return 2 * sum(map(self.bench.usual_s, PHASES))

    def _confirmed(self, best: Settings) -> Tuned:
        bench, defaults = self.bench, self._defaults()
        searched = len(bench.results)
        times = self._in_turn(self._as_benchmarked(defaults, best), best) if best != defaults else []
        working = [pair for pair in times if math.inf not in pair]
        gain = paired_gain(*zip(*working, strict=True)) if len(working) >= FEWEST_PAIRS else None
        default_failures, own_failures = (sum(pair[side] == math.inf for pair in times) for side in (0, 1))
        if own_failures > (1 if gain else 0):
            self.notes.append(f"The fastest settings failed in {own_failures} of {len(times)} fresh runs.")
            chosen, gain, self.is_searched = defaults, None, False
        elif gain:
            chosen = best if gain.low > 0 and gain.likely >= LEAST_GAIN else defaults
        else:
            self.notes += ["With its defaults, llama-bench failed or took far longer."] * bool(
                default_failures
            )
            chosen = best
        shown = bench.results[searched:] if gain else bench.results
        return Tuned(
            job=self.job,
            settings=chosen,
            defaults=defaults,
            command=self._command(chosen),
            best_tried=best,
            measured_gain=gain,
            pairs=len(working),
            speeds=_speeds(
                shown, self._as_benchmarked(defaults, best) if gain else defaults, chosen, defaults
            ),
            tests=bench.tests,
            results=bench.results,
            obstacles=self._obstacles(bench.recorder.log),
            notes=self.notes,
            is_searched=self.is_searched,
            was_interrupted=Interruption.is_asked,
        )

    def _in_turn(self, defaults: Settings, best: Settings) -> list[tuple[float, float]]:
        """The side that goes first changes with each pair. Only the clock decides how many there are."""
        bench, times = self.bench, list[tuple[float, float]]()
        if Interruption.is_asked:
            return []
        bench.tell("Confirming the best against the defaults, in fresh runs.")
        with suppress(OutOfTime):
            for number in range(MOST_PAIRS):
                seconds = [0.0, 0.0]
                for trials in zip(trials_of(defaults), trials_of(best), strict=True):
                    for side in (1, 0) if number % 2 else (0, 1):
                        seconds[side] += bench.measure(trials[side])
                times.append((seconds[0], seconds[1]))
        return times

    def _defaults(self) -> Settings:
        """Of a model that does not fit the GPU, a server places the layers by itself."""
        settings, build = self.space.settings(self.plain), self.bench.build
        deployment = self.space.deployment(self.plain)
        is_split = (
            deployment
            and self.space.memory.on_gpu
            and (deployment.uses_host or deployment.device.kind == "cpu")
        )
        if is_split and build.takes("fitt"):
            placing = ("gpu_layers", "cpu_expert_layers")
            kept = {name: value for name, value in settings.items() if name not in placing}
            return kept | {"fitt": FIT_MARGIN_MIB, "fitc": self.job.context_tokens}
        return settings

    def _as_benchmarked(self, defaults: Settings, best: Settings) -> Settings:
        """A server turns flash attention off by itself where the GPU lacks it."""
        is_open = best["flash_attention"] == "off" and self.bench.build.takes_automatic_flash_attention
        return {**defaults, "flash_attention": "auto"} if is_open else defaults

    def _command(self, settings: Settings) -> str:
        """Names only what differs from a server's own defaults."""
        build, runtime = self.bench.build, find_runtime(LLAMA_CPP)
        usual: dict[str, SettingValue] = runtime.defaults | {
            "threads": build.usual_threads,
            "prefill_threads": settings["threads"],
            "flash_attention": "off" if build.is_old else "on",
            "gpu_layers": -1 if build.is_old or settings != self._defaults() else ALL_LAYERS,
        }
        own = {
            name: value for name, value in settings.items() if value != usual.get(name) and "fit" not in name
        }
        flags = [
            runtime.flag(*one) for one in ({"context": self.job.context_tokens, "parallel": 1} | own).items()
        ]
        is_on_path = not build.server or _is_same_file(shutil.which("llama-server"), build.server)
        program = "llama-server" if is_on_path else shlex.quote(str(build.server))
        words = [program, "-m", shlex.quote(self.model), *filter(None, flags)]
        return " ".join(word.removesuffix(" on") if build.is_old else word for word in words)


def _about_the_gpus(build: Build, space: Space, plain: Point) -> Iterator[str]:
    for gpu in build.gpus:
        if gpu.free_mib < LEAST_FREE_SHARE * gpu.total_mib and not space.memory.gpu_shares_ram:
            yield (
                f"Only {gpu.free_mib:,} of the {gpu.total_mib:,} MiB of the {gpu.name} are free, and the settings "
                "are for that much. Stop other programs on it to use it all."
            )
    if plain.more_layers == ALL_ON_CPU:
        yield "Not one layer fits on the GPU beside its margin, so only the CPU is tuned."


def _speeds(
    results: Sequence[tuple[Trial, Result]], benchmarked: Settings, chosen: Settings, defaults: Settings
) -> dict[Phase, tuple[float | None, float | None]]:
    def mean_tps(wanted: Trial) -> float | None:
        rates = [result.tps for trial, result in results if trial == wanted and result.tps]
        return geometric_mean(rates) if rates else None

    sides = zip(trials_of(benchmarked), trials_of(benchmarked if chosen == defaults else chosen), strict=True)
    return {usual.phase: (mean_tps(usual), mean_tps(own)) for usual, own in sides}


def _is_same_file(one: str | None, other: str) -> bool:
    return bool(one and Path(one).samefile(other))


def _stopped_early() -> str:
    if Interruption.is_asked:
        return "It was interrupted before the first trials had ended."
    return "The time ran out before the first trials had ended. Give more --minutes."


@contextmanager
def _without_commas(path: Path) -> Iterator[Path]:
    """llama-bench takes a comma in a path for the start of another model."""
    if "," not in str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for part in parts_of(path):
            Path(folder, part.name.replace(",", "_")).symlink_to(part.resolve())
        yield Path(folder, path.name.replace(",", "_"))
