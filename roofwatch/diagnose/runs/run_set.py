"""The runs of one set-up as arrays, each phase beside its prediction. NaN stands for unknown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimator import Prediction
from estimator.deployment import Deployment
from estimator.plan import plan_for
from estimator.prediction import estimate_phase
from estimator.runtime import find_runtime
from estimator.speculation import Drafts, speeds_with
from estimator.workload import Floats, Mask, Phase, Workload
from ingest.records.arrays import Columns, RowIndexes, codes, groups, rows_at
from ingest.records.base import Kind
from ingest.records.kinds import RUNS, TYPED
from ingest.setups import IMAGE_INPUT
from roofwatch.diagnose.drafting import DRAFT_COLUMNS, logged_drafts
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.notices import NoticesByLog, QuotedNotice
from roofwatch.diagnose.predictions import SPEEDS, covering, deciding
from roofwatch.diagnose.workloads import LEAST_TOKENS, LONGEST_PAUSE_S, workload_keys

ASSUMED_GENERATED_TOKENS = 128
ASSUMED_PROMPT_TOKENS = 512  # of a typed speed
FIRST_REQUEST_S = 0.1  # that such a prompt may have spent on one-off costs

NOISY_SPREAD = 0.3  # a benchmark's standard deviation over its mean

# What judging reads of a run, and the columns that it adds for each phase.
RUN_COLUMNS = (
    *(
        "log_id",
        "line",
        "byte_offset",
        "position",
        "format",
        "label",
        "commit",
        "build",
        "measured_at",
        "excluded",
    ),
    *("prompt_tokens", "prefill_tps", "generated_tokens", "decode_tps", "depth", "sequences", "stddev_tps"),
    *("load_ms", *DRAFT_COLUMNS, "runtime_year", "warmed_up"),
    *("shared_prompt", "overlapped", "speculative", "prompt_is_sum"),
)
PHASE_COLUMNS = {"workload": np.int64, "skip_reason": np.int8, "memory_bound": bool} | dict.fromkeys(
    SPEEDS, float
)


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
    # Only summaries have these, as the rules still need such rates.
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
        "speculative decoding takes it above the ceiling, and the log gives no mean length to judge it by",
        "Compare it with a run that has no draft.",
    ),
}


@dataclass(frozen=True)
class PhaseRuns:
    name: Phase
    tps: Floats
    tokens: Floats  # of one sequence
    depth: Floats  # context before its first token
    sequences: Floats
    workload: NDArray[np.int64]  # equal for like work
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

    def __init__(self, identity: Identity, columns: Columns, notices: Sequence[QuotedNotice] = ()) -> None:
        """Where the columns are of judged runs, their predictions are not made again."""
        self.identity = identity
        self.setup = identity.setup
        self.columns = columns
        self.notices = [one for one in notices if identity.may_be(one.model)]
        self.size = len(columns["job"])
        is_paused = np.abs(np.diff(columns["measured_at"])) > np.timedelta64(LONGEST_PAUSE_S, "s")
        self.opens_job: Mask = np.concatenate(([True], (np.diff(columns["job"]) != 0) | is_paused))
        self.job = np.cumsum(self.opens_job)
        self.speculative: Mask = columns["speculative"]
        self.plain: Mask = ~self.speculative & (columns["sequences"] <= 1)  # one sequence, no draft model
        self.has_accept_length: Mask = ~np.isnan(columns["accept_length"])  # so its drafts are predicted
        self.included: Mask = ~columns["excluded"]
        self.depth_is_known: Mask = ~np.isnan(columns["depth"])

        sequences = np.fmax(columns["sequences"], 1.0)
        prompts = np.where(columns["shared_prompt"], 1.0, sequences)
        prompt, generated = columns["prompt_tokens"] / prompts, columns["generated_tokens"] / sequences
        depth = np.fmax(columns["depth"], 0.0)
        is_short = prompt < find_runtime(self.setup.runtime).short_prompt_tokens
        self._lacks_prompt: Mask = np.isnan(prompt) & (columns["format"] == TYPED)
        prefill_reasons = {
            SkipReason.SHORT_PROMPT: is_short & (columns["warmed_up"] != 1),
            SkipReason.NO_COUNT: np.isnan(prompt) & ~self._lacks_prompt,
            SkipReason.SUM_OF_PROMPTS: columns["prompt_is_sum"],
            SkipReason.IMAGE: np.full(self.size, IMAGE_INPUT in self.setup.settings.other),
            SkipReason.FEW_TOKENS: columns["prompt_tokens"] < LEAST_TOKENS,
        }
        self.prefill = self._phase(
            "prefill",
            np.where(self._lacks_prompt, ASSUMED_PROMPT_TOKENS, prompt),
            depth,
            prompts,
            prefill_reasons,
        )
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
    def setting_values(self) -> dict[str, str | int]:
        return self.setup.setting_values()

    @property
    def context_tokens(self) -> int:
        """The size that was set, or 0. A command may give a word, as in `-c $CTX`."""
        size = self.setting_values.get("context")
        return max(size, 0) if isinstance(size, int) else 0

    @cached_property
    def log_edges(self) -> RowIndexes:
        """The row at which each log starts, and then the size."""
        log_ids = self.columns["log_id"]
        return np.flatnonzero(np.r_[True, log_ids[1:] != log_ids[:-1], True])

    @cached_property
    def build_numbers(self) -> Floats:
        """They are zero where the build is no number."""
        builds = self.columns["build"].tolist()
        numbers = {one: int(one) if one and one.isdecimal() and len(one) < 10 else 0 for one in set(builds)}
        return np.array([numbers[build] for build in builds], float)

    @cached_property
    def _fired(self) -> dict[str, Mask]:
        rules, in_view = self.columns["rules"], self.columns["in_view"]
        fired: dict[str, Mask] = defaultdict(self.no_runs)
        for names in set(rules[in_view].tolist()):
            for name in names.split():
                fired[name] |= in_view & (rules == names)
        return fired

    def note_fired(self, rule_names: Iterable[str]) -> None:
        """Marks all its runs, where they were not judged beforehand."""
        rules = np.full(self.size, " ".join(rule_names), object)
        self.columns = self.columns | {"rules": rules, "in_view": ~self.no_runs()}

    def fired(self, rule_name: str) -> Mask:
        """Gives the judged runs for which that rule fired, among those that the column `in_view` marks."""
        return self._fired[rule_name]

    def ids(self, row: int) -> dict[Kind, list[str]]:
        return {RUNS: [self.columns["id"][row]]}

    def no_runs(self) -> Mask:
        return np.zeros(self.size, dtype=bool)

    def drafts(self, rows: RowIndexes | int) -> Drafts | None:
        """The rows must have one method, and all a mean length or none."""
        return logged_drafts({name: self.columns[name][rows] for name in DRAFT_COLUMNS})

    def workload(self, phase: PhaseRuns, rows: RowIndexes | int) -> Workload:
        sizes = (np.rint(phase.tokens[rows]), np.rint(phase.depth[rows]), phase.sequences[rows])
        return Workload.of(phase.name, *sizes, self.columns["runtime_year"][rows])

    def prediction(self, phase: PhaseRuns, row: int, instead: Deployment | None = None) -> Prediction | None:
        """One run's prediction in full, with its operators and arithmetic; or that of its work on another set-up."""
        if not _can_predict(phase.tps[row], phase.tokens[row], phase.skip_reason[row]):
            return None
        year = self.columns["runtime_year"][row]
        tokens, depth, sequences = (round(x[row]) for x in (phase.tokens, phase.depth, phase.sequences))
        work = (tokens, depth, sequences, None if np.isnan(year) else int(year), self.identity.calibration)
        drafts = self.drafts(row) if phase.name == "decode" else None
        if not (deployment := instead or self.identity.deployment):
            possible = () if np.isnan(phase.expected_tps[row]) else self._deployments(phase.name)
            each = (_naming(own, estimate_phase(own, phase.name, *work, drafts=drafts)) for own in possible)
            return min(each, key=lambda one: abs(one.expected_tps - phase.expected_tps[row]), default=None)
        prediction = estimate_phase(deployment, phase.name, *work, drafts=drafts)
        if instead or len(self.identity.deployments) == 1:
            return prediction
        covered: dict[str, Any] = {speed: float(getattr(phase, speed)[row]) for speed in SPEEDS}
        return replace(prediction, **covered)

    def caveats(self, phase: PhaseRuns, row: int) -> tuple[str, ...]:
        """What one run's prediction rests on without proof."""
        assumed = []
        if phase.name == "decode" and np.isnan(self.columns["generated_tokens"][row]):
            assumed.append(f"The log gives no token count; {ASSUMED_GENERATED_TOKENS} tokens are assumed.")
        if phase.name == "prefill" and self._lacks_prompt[row]:
            assumed.append(
                f"The text gives no length of the prompt. {ASSUMED_PROMPT_TOKENS} tokens are assumed, and a rate is "
                f"flagged only if it is slow for {LEAST_TOKENS} too."
            )
        if not self.depth_is_known[row]:
            assumed.append("The log does not show the context before the prompt; it is assumed empty.")
        return (*self.identity.caveats, *assumed)

    def _deployments(self, phase_name: Phase) -> tuple[Deployment, ...]:
        """The device with the least bandwidth bounds decode, and says nothing of prefill."""
        possible = self.identity.possible
        return self.identity.deployments or (
            possible.deployments if possible.are_all or phase_name == "decode" else ()
        )

    def _by_drafts(self, phase_name: Phase, among: Mask) -> Iterator[tuple[RowIndexes, Drafts | None]]:
        is_drafted = among & self.has_accept_length & (phase_name == "decode")
        if (plain := np.flatnonzero(among & ~is_drafted)).size:
            yield plain, None
        if (drafted := np.flatnonzero(is_drafted)).size:
            for own in groups(codes(self.columns["draft_method"][drafted])):
                yield drafted[own], self.drafts(drafted[own])

    def _phase(
        self,
        name: Phase,
        tokens: Floats,
        depth: Floats,
        sequences: Floats,
        reasons: dict[SkipReason, Mask],
    ) -> PhaseRuns:
        tps = self.columns[f"{name}_tps"]
        is_measured = ~np.isnan(tps)
        if "rules" in self.columns:
            known = {column: self.columns[f"{name}_{column}"] for column in PHASE_COLUMNS}
            judged = is_measured & (known["skip_reason"] == SkipReason.NONE) & self.included
            return PhaseRuns(name, tps, tokens, depth, sequences, judged=judged, **known)
        skip_reason = np.zeros(self.size, dtype=np.int8)
        for reason, holds in (reasons | {SkipReason.OVERLAPPED: self.columns["overlapped"]}).items():
            skip_reason[holds & is_measured] = reason
        speeds = np.full((len(SPEEDS), self.size), np.nan)
        memory_bound = self.no_runs()
        plans = list(map(plan_for, self._deployments(name)))
        for rows, drafts in self._by_drafts(name, _can_predict(tps, tokens, skip_reason) & bool(plans)):
            sizes = (np.rint(tokens[rows]), np.rint(depth[rows]), sequences[rows])
            work = Workload.of(name, *sizes, self.columns["runtime_year"][rows])
            each = [speeds_with(drafts, plan, work, self.identity.calibration) for plan in plans]
            is_named, are_all = self.identity.deployments, self.identity.possible.are_all
            predicted = covering(each) if is_named else deciding(each, tps[rows], are_all)
            speeds[:, rows] = [getattr(predicted, speed) for speed in SPEEDS]
            memory_bound[rows] = predicted.memory_bound
        by_name = dict(zip(SPEEDS, speeds, strict=True))
        if name == "prefill" and self._lacks_prompt.any():
            # It is slow only if the shortest prompt that is judged would be, had it taken as long as the assumed one.
            is_slow = tps < LEAST_TOKENS / (ASSUMED_PROMPT_TOKENS / by_name["alarm_tps"] + FIRST_REQUEST_S)
            is_normal = (tps >= by_name["expected_low_tps"]) & (tps <= by_name["ceiling_tps"])
            is_open = self._lacks_prompt & is_measured & ~(is_slow | is_normal)
            skip_reason[is_open], speeds[:, is_open] = SkipReason.NO_COUNT, np.nan
        # However noisy, a rate that stays under the alarm threshold is slow.
        spread = self.columns["stddev_tps"]
        is_noisy = (spread > NOISY_SPREAD * tps) & ~(tps + 2 * spread < by_name["alarm_tps"])
        skip_reason[is_noisy & (skip_reason == SkipReason.NONE)] = SkipReason.NOISY
        if name == "prefill" and find_runtime(self.setup.runtime).counts_cached_prompt:
            skip_reason[(tps > by_name["ceiling_tps"]) & ~self.depth_is_known] = SkipReason.CACHED_PROMPT
        judged = is_measured & (skip_reason == SkipReason.NONE) & self.included
        workload = workload_keys(self.columns, name)
        return PhaseRuns(
            name,
            tps,
            tokens,
            depth,
            sequences,
            workload,
            skip_reason,
            judged,
            memory_bound=memory_bound,
            **by_name,
        )


def run_sets(
    columns: Columns, identities: Mapping[int, Identity], notices: NoticesByLog
) -> Iterator[tuple[RowIndexes, RunSet]]:
    """Gives each set with its rows. Logs share a set, which is far quicker, unless they have notices."""
    logs = codes(columns["log_id"])
    if not logs.size:
        return
    first_rows = np.unique(logs, return_index=True)[1]
    has_notices = np.array([log_id in notices for log_id in columns["log_id"][first_rows].tolist()])
    jobs = (logs << 32) + columns["job"]
    in_order = np.lexsort((columns["position"], columns["byte_offset"], jobs))
    for own in groups(columns["identity_id"][in_order], np.where(has_notices[logs], logs, -1)[in_order]):
        rows = in_order[own]
        identity, log_id = identities[int(columns["identity_id"][rows[0]])], columns["log_id"][rows[0]]
        yield rows, RunSet(identity, rows_at(columns, rows) | {"job": jobs[rows]}, notices.get(log_id, ()))


def _naming(deployment: Deployment, prediction: Prediction) -> Prediction:
    """Where the set-up is not known, a prediction says which one it is for."""
    named = f"healthy runs of {deployment.model.name} {deployment.quant.name} on {deployment.device.name}"
    return replace(prediction, expected_from=named)


def _can_predict(tps: Any, tokens: Any, skip_reason: Any) -> Any:
    return (
        ~np.isnan(tps)
        & (tokens >= 1)
        & (skip_reason != SkipReason.SUM_OF_PROMPTS)
        & (skip_reason != SkipReason.NO_COUNT)
    )
