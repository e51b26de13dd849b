"""Runs trials with llama-bench, within a budget of time."""

import io
import math
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from estimator.runtime import LLAMA_CPP, find_runtime
from estimator.serving.load import Request
from estimator.vocabulary.settings import SettingValue
from estimator.workload import Phase
from ingest import parse
from ingest.errors import UnusableInput
from roofwatch.collect.programs import INTERRUPTED, Supervision
from roofwatch.collect.recording import Recorder, Taken
from roofwatch.collect.tuning.build import Build
from roofwatch.collect.tuning.space import Trial
from roofwatch.wording import rate

FIRST_PROMPT_TOKENS, FIRST_GENERATED_TOKENS = 32, 8
FEWEST_GENERATED_TOKENS, MOST_GENERATED_TOKENS = 16, 128
TIMED_S = 1.0  # a test is repeated until it has run about this long
MOST_REPETITIONS = 10
TOO_SLOW = 3  # times as long as the first trial of its phase
START_UP_S = 5.0
LAST_WORDS = 400


class OutOfTime(Exception):
    """The time is spent, or the user has interrupted."""


class Test(NamedTuple):
    tokens: int
    depth: int = 0
    repetitions: int = 1


class Result(NamedTuple):
    tps: float | None
    seconds: float  # of the whole process
    failure: str = ""


@dataclass
class Bench:
    build: Build
    model: str
    request: Request
    recorder: Recorder
    tell: Callable[[str], None]
    started: float
    deadline: float
    tests: dict[Phase, Test] = field(default_factory=dict)
    results: list[tuple[Trial, Result]] = field(default_factory=list)
    first: Taken | None = None  # the first short test, which shows what no setting can mend

    def size_tests(self, prefill: Trial, decode: Trial, allowed_s: float) -> str | None:
        """Chooses the longest tests, up to the request's, that take about this long each. Or says why it cannot."""
        prompt, generated, depth = map(round, self.request)
        tokens = min(FIRST_PROMPT_TOKENS, prompt)
        short, self.first = self._run(prefill, Test(tokens))
        if not short.tps:
            return short.failure
        stepping, _ = self._run(decode, Test(FIRST_GENERATED_TOKENS))
        if not stepping.tps:
            return stepping.failure
        # Once loaded, the file is cached, so the second start-up is the usual one.
        work_s = max(allowed_s - (stepping.seconds - FIRST_GENERATED_TOKENS / stepping.tps), allowed_s / 2)
        prefill_tps = short.tps
        # The prompt is read twice, as llama-bench warms up with it. A GPU's rate grows with its length.
        while (
            2 * prompt / prefill_tps > 2 * work_s
            and 4 * tokens < prompt
            and 8 * tokens / prefill_tps < work_s
        ):
            tokens *= 4
            prefill_tps = self._run(prefill, Test(tokens))[0].tps or prefill_tps
        tokens = max(_at_most(prompt, work_s * prefill_tps), tokens)
        steps = min(
            max(_at_most(generated, work_s / 6 * stepping.tps), FEWEST_GENERATED_TOKENS),
            MOST_GENERATED_TOKENS,
        )
        most_depth = work_s / 2 * prefill_tps if self.build.takes("depth") else 0
        self.tests = {
            "prefill": Test(tokens, _at_most(depth, most_depth), _repetitions(tokens / prefill_tps, work_s)),
            "decode": Test(
                steps, _at_most(depth + prompt, most_depth), _repetitions(steps / stepping.tps, work_s)
            ),
        }
        return None

    def measure(self, trial: Trial) -> float:
        """Gives that phase's part of the request's time, at the rate of the test."""
        usual_s = self.usual_s(trial.phase)
        if time.monotonic() + usual_s > self.deadline:
            raise OutOfTime
        result, taken = self._run(trial, self.tests[trial.phase], usual_s and TOO_SLOW * usual_s + START_UP_S)
        self.results.append((trial, result))
        if result.tps:
            self.recorder.keep(taken)
        minutes, seconds = divmod(round(time.monotonic() - self.started), 60)
        outcome = rate(result.tps) if result.tps else result.failure.partition(". ")[0]
        self.tell(f"{minutes}:{seconds:02} {trial.phase:7} {' '.join(self.flags(trial.settings))}: {outcome}")
        tokens = self.request.prompt_tokens if trial.phase == "prefill" else self.request.generated_tokens
        return tokens / result.tps if result.tps else math.inf

    def usual_s(self, phase: Phase) -> float:
        """Says how long a trial takes, or 0 before the first."""
        times = [result.seconds for trial, result in self.results if trial.phase == phase and result.tps]
        return median(times) if times else 0

    def flags(self, settings: Mapping[str, SettingValue]) -> list[str]:
        """Leaves out what every build's llama-bench does by default."""
        runtime = find_runtime(LLAMA_CPP)
        usual = runtime.defaults | {"flash_attention": ""}
        return runtime.benchmark_flags(
            {name: value for name, value in settings.items() if value != usual.get(name)}
        )

    def _run(self, trial: Trial, test: Test, limit_s: float = 0) -> tuple[Result, Taken]:
        lengths = {"prompt": 0, "generated": 0} | {
            "prompt" if trial.phase == "prefill" else "generated": test.tokens
        }
        flags = self.flags({**trial.settings, **lengths} | ({"depth": test.depth} if test.depth else {}))
        arguments = [self.build.bench, "-m", self.model, *flags, "-r", str(test.repetitions), "-o", "json"]
        left_s = self.deadline - time.monotonic()
        supervision = Supervision(timeout_s=min(limit_s or left_s, left_s), stdin=subprocess.DEVNULL)
        taken = self.recorder.take(arguments, supervision) if left_s > 0 else None
        if (
            not taken
            or taken.ending.failure == INTERRUPTED
            or (taken.ending.failure and time.monotonic() > self.deadline)
        ):
            raise OutOfTime
        taken.output.seek(0)
        output = taken.output.read()
        if not taken.ending.failure and (tps := _rate_in(output)):
            return Result(tps, taken.ending.seconds), taken
        last_words = " ".join(output[-LAST_WORDS:].decode(errors="replace").split())
        failure = f"llama-bench {taken.ending.failure or 'printed no speed'}. It ended with: {last_words}"
        return Result(None, taken.ending.seconds, failure), taken


def _rate_in(output: bytes) -> float | None:
    with suppress(UnusableInput):
        for run in parse(io.BytesIO(output)).runs:
            return median(run.samples_tps) if run.samples_tps else run.prefill_tps or run.decode_tps
    return None


def _at_most(wanted: int, affordable: float) -> int:
    """Where it must be shorter, it is a power of two."""
    return wanted if wanted <= affordable else 2 ** int(math.log2(affordable)) if affordable >= 16 else 0


def _repetitions(once_s: float, work_s: float) -> int:
    return min(max(round(min(TIMED_S, work_s / 2) / once_s), 1), MOST_REPETITIONS)
