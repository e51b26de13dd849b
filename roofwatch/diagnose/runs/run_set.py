"""The runs of one set-up as arrays, each phase beside its prediction. NaN stands for unknown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from estimator import Prediction
from estimator.deployment import Deployment
from estimator.prediction import estimate_phase
from estimator.runtime import find_runtime
from estimator.speeds import predict
from ingest.setups import IMAGE_INPUT
from roofwatch.diagnose.identity.candidates import covering
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.notices import QuotedNotice

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
RowIndexes = NDArray[np.intp]
PhaseName = Literal["prefill", "decode"]
PHASES: tuple[PhaseName, ...] = ("prefill", "decode")

LEAST_TOKENS = 16  # in fewer, timer resolution and one-off costs decide the rate
ASSUMED_GENERATED_TOKENS = 128
LONGEST_PAUSE_S = 3600
PREDICTED_SPEEDS = ("ceiling_tps", "expected_tps", "expected_low_tps", "expected_high_tps")
SPEEDS = (*PREDICTED_SPEEDS, "alarm_tps")

NOISY_SPREAD = 0.3  # a benchmark's standard deviation over its mean

_FLOATS = (
    *("prompt_tokens", "prefill_tps", "generated_tokens", "decode_tps", "depth", "runtime_year"),
    *("stddev_tps", "load_ms", "draft_acceptance"),
)
RUN_COLUMNS_SQL = ", ".join(
    [
        *(f"coalesce({column}::DOUBLE, 'nan') AS {column}" for column in _FLOATS),
        "identity_id, log_id, line, job, epoch(measured_at) AS at_s, greatest(sequences, 1) AS sequences",
        "coalesce(try_cast(build AS INTEGER), 0) AS build_number",
        "shared_prompt, overlapped, speculative",
        "prompt_is_sum, excluded, coalesce(warmed_up, false) AS warmed_up",
    ]
)
RUN_ORDER = "identity_id, log_id, job, byte_offset, position"


class SkipReason(IntEnum):
    """Why a rate is not judged."""

    NONE = 0
    NO_COUNT = 1
    FEW_TOKENS = 2
    OVERLAPPED = 3
    SUM_OF_PROMPTS = 4
    NOISY = 5
    CACHED_PROMPT = 6
    IMAGE = 7
    SHORT_PROMPT = 8
    # Only a view's tallies have these, as the rules still need such rates.
    NOISY_AND_SLOW = 20
    ABOVE_CEILING = 21
    SPECULATIVE = 22


SKIP_REASONS = {
    SkipReason.NO_COUNT: (
        "the log gives no token count",
        "Use the runtime's benchmark, such as llama-bench, which prints counts.",
    ),
    SkipReason.FEW_TOKENS: (
        f"it has under {LEAST_TOKENS} tokens",
        f"Run it with {LEAST_TOKENS} tokens or more.",
    ),
    SkipReason.OVERLAPPED: ("other requests ran at the same time", "Measure one request at a time."),
    SkipReason.SUM_OF_PROMPTS: ("its count may sum several prompts", "Measure a single prompt."),
    SkipReason.NOISY: (
        "its repetitions are too noisy to judge",
        "Run it again with more repetitions, on an idle machine.",
    ),
    SkipReason.CACHED_PROMPT: (
        "its prompt was cached, and Ollama counts cached tokens without timing them",
        "Send a new prompt.",
    ),
    SkipReason.SHORT_PROMPT: (
        "this runtime's time for so short a prompt is mostly a fixed cost",
        "Run it with a prompt of some hundreds of tokens.",
    ),
    SkipReason.IMAGE: ("its time includes encoding an image", "Measure a prompt of text alone."),
    SkipReason.NOISY_AND_SLOW: (
        "its mean is slow, but its repetitions are too noisy to be sure",
        "Run it again with more repetitions, on an idle machine.",
    ),
    SkipReason.ABOVE_CEILING: (
        "a rate is above its ceiling, so the prediction does not describe this run",
        "Check the model, quantisation, device and device count.",
    ),
    SkipReason.SPECULATIVE: (
        "speculative decoding takes it above the ceiling, and is not predicted",
        "Compare it with a run that has no draft.",
    ),
}


@dataclass(frozen=True)
class PhaseRuns:
    name: PhaseName
    tps: Floats
    tokens: Floats  # of one sequence
    depth: Floats  # context before its first token
    sequences: Floats
    skip_reason: NDArray[np.int8]
    judged: Mask
    ceiling_tps: Floats
    expected_tps: Floats
    expected_low_tps: Floats
    expected_high_tps: Floats
    alarm_tps: Floats
    memory_bound: Mask

    @property
    def context(self) -> Floats:
        """The mean over the phase."""
        return self.depth + self.tokens / 2

    @property
    def slow(self) -> Mask:
        """Judged, and under the alarm threshold."""
        return self.judged & (self.tps < self.alarm_tps)

    def seconds_lost(self, reference_tps: Floats | float) -> Floats:
        total_tokens = self.tokens * self.sequences
        lost: Floats = np.fmax(total_tokens / self.tps - total_tokens / reference_tps, 0)
        return lost


class RunSet:
    """Runs are grouped by job (one log, label, commit and build, with no long pause), in the log's order.

    It may hold several logs, unless it has `notices`: those are all the notices of its one log.
    """

    def __init__(
        self, identity: Identity, columns: Mapping[str, NDArray[Any]], notices: Sequence[QuotedNotice] = ()
    ) -> None:
        self.identity = identity
        self.setup = identity.setup
        self.columns = columns
        self.notices = notices
        self.size = len(columns["job"])
        is_apart = (np.diff(columns["job"]) != 0) | (np.abs(np.diff(columns["at_s"])) > LONGEST_PAUSE_S)
        self.opens_job: Mask = np.concatenate(([True], is_apart))
        self.job = np.cumsum(self.opens_job)
        self.speculative: Mask = columns["speculative"]
        self.plain: Mask = ~self.speculative & (columns["sequences"] == 1)  # one sequence, no draft model
        self.included: Mask = ~columns["excluded"]
        self.depth_is_known: Mask = ~np.isnan(columns["depth"])

        sequences = columns["sequences"].astype(float)
        prompts = np.where(columns["shared_prompt"], 1.0, sequences)
        prompt, generated = columns["prompt_tokens"] / prompts, columns["generated_tokens"] / sequences
        depth = np.fmax(columns["depth"], 0)
        is_short = prompt < find_runtime(self.setup.runtime).short_prompt_tokens
        prefill_doubts = {
            SkipReason.SHORT_PROMPT: is_short & ~columns["warmed_up"],
            SkipReason.NO_COUNT: np.isnan(prompt),
            SkipReason.SUM_OF_PROMPTS: columns["prompt_is_sum"],
            SkipReason.IMAGE: np.full(self.size, IMAGE_INPUT in self.setup.settings.other),
            SkipReason.FEW_TOKENS: columns["prompt_tokens"] < LEAST_TOKENS,
        }
        self.prefill = self._phase("prefill", prompt, depth, prompts, prefill_doubts)
        self.decode = self._phase(
            "decode",
            np.where(np.isnan(generated), ASSUMED_GENERATED_TOKENS, generated),
            # Summed prompts, such as perplexity's chunks, need not share a context.
            depth + np.where(columns["prompt_is_sum"], 0, np.fmax(prompt, 0)),
            sequences,
            {SkipReason.FEW_TOKENS: columns["generated_tokens"] < LEAST_TOKENS},
        )
        self.phases = (self.prefill, self.decode)

    @cached_property
    def log_edges(self) -> RowIndexes:
        """The row at which each log starts, and then the size."""
        log_ids = self.columns["log_id"]
        return np.flatnonzero(np.r_[True, log_ids[1:] != log_ids[:-1], True])

    def no_runs(self) -> Mask:
        return np.zeros(self.size, dtype=bool)

    def prediction(self, phase: PhaseRuns, row: int, instead: Deployment | None = None) -> Prediction | None:
        """One run's prediction in full, with its operators and arithmetic; or that of its work on another set-up."""
        deployment = instead or self.identity.deployment
        if deployment is None or not _can_predict(phase.tps[row], phase.tokens[row], phase.skip_reason[row]):
            return None
        year = self.columns["runtime_year"][row]
        tokens, depth, sequences = (round(x[row]) for x in (phase.tokens, phase.depth, phase.sequences))
        prediction = estimate_phase(
            deployment,
            phase.name,
            tokens,
            depth,
            sequences,
            None if np.isnan(year) else int(year),
            self.identity.calibration,
        )
        if instead or len(self.identity.deployments) == 1:
            return prediction
        covered: dict[str, Any] = {speed: float(getattr(phase, speed)[row]) for speed in SPEEDS}
        return replace(prediction, **covered)

    def caveats(self, phase: PhaseRuns, row: int) -> tuple[str, ...]:
        """What one run's prediction rests on without proof."""
        assumed = []
        if phase.name == "decode" and np.isnan(self.columns["generated_tokens"][row]):
            assumed.append(f"The log gives no token count; {ASSUMED_GENERATED_TOKENS} tokens are assumed.")
        if not self.depth_is_known[row]:
            assumed.append("The log does not show the context before the prompt; it is assumed empty.")
        return (*self.identity.caveats, *assumed)

    def _phase(
        self,
        name: PhaseName,
        tokens: Floats,
        depth: Floats,
        sequences: Floats,
        doubts: dict[SkipReason, Mask],
    ) -> PhaseRuns:
        tps = self.columns[f"{name}_tps"]
        is_measured = ~np.isnan(tps)
        skip_reason = np.zeros(self.size, dtype=np.int8)
        for reason, holds in (doubts | {SkipReason.OVERLAPPED: self.columns["overlapped"]}).items():
            skip_reason[holds & is_measured] = reason
        speeds = np.full((len(SPEEDS), self.size), np.nan)
        memory_bound = self.no_runs()
        rows = np.flatnonzero(_can_predict(tps, tokens, skip_reason))
        if self.identity.deployment and rows.size:
            workload = (np.rint(tokens[rows]), np.rint(depth[rows]), sequences[rows])
            years = self.columns["runtime_year"][rows]
            predicted = covering(
                [
                    predict(each, name, *workload, years, self.identity.calibration)
                    for each in self.identity.deployments
                ]
            )
            speeds[:, rows] = [getattr(predicted, speed) for speed in SPEEDS]
            memory_bound[rows] = predicted.memory_bound
        by_name = dict(zip(SPEEDS, speeds, strict=True))
        # However noisy, a rate that stays under the alarm threshold is slow.
        spread = self.columns["stddev_tps"]
        is_noisy = (spread > NOISY_SPREAD * tps) & ~(tps + 2 * spread < by_name["alarm_tps"])
        skip_reason[is_noisy & (skip_reason == SkipReason.NONE)] = SkipReason.NOISY
        if name == "prefill" and find_runtime(self.setup.runtime).counts_cached_prompt:
            skip_reason[(tps > by_name["ceiling_tps"]) & ~self.depth_is_known] = SkipReason.CACHED_PROMPT
        judged = is_measured & (skip_reason == SkipReason.NONE) & self.included
        return PhaseRuns(
            name, tps, tokens, depth, sequences, skip_reason, judged, memory_bound=memory_bound, **by_name
        )


def _can_predict(tps: Any, tokens: Any, skip_reason: Any) -> Any:
    return ~np.isnan(tps) & (tokens >= 1) & (skip_reason != SkipReason.SUM_OF_PROMPTS)
