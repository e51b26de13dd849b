"""Throughput and latency for a number of clients that each wait for their reply.

In a steady state a batch of requests ends after as many decode steps as each generates, and in that time as many new
prompts are computed between those steps. Clients beyond the batch wait.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from estimator import server_steps as steps
from estimator.batching import MEMORY_SHARE, is_calibrated, sequences_in_cache, usual_batch_limit
from estimator.calibration.coefficients import Calibration, shipped
from estimator.deployment import Deployment
from estimator.errors import EstimateError
from estimator.plan import Plan, plan_for
from estimator.roofline import ceiling_counts, operator_seconds
from estimator.speculation import Drafts, gains, half_width, verifications
from estimator.speeds import MOST_OF_CEILING, speeds_of
from estimator.workload import Counts, Floats, Workload

MOST_CLIENTS = 10**6
ALARM_MARGIN = 0.3  # of log throughput, beyond the range


@dataclass(frozen=True)
class PredictedLoad:
    """Rates are of output tokens, for all clients together. Times are expected means."""

    concurrency: float
    ceiling_tps: float
    expected_tps: float
    expected_low_tps: float
    expected_high_tps: float
    alarm_tps: float
    tpot_ms: float
    ttft_ms: float  # with any wait for a place in the batch
    batch: float  # requests that run at once
    limited_by: Literal["clients", "kv cache", "batch limit"]


class Request(NamedTuple):
    prompt_tokens: float
    generated_tokens: float
    depth: float = 0  # tokens of its own that are already cached

    @property
    def mean_context(self) -> float:
        return self.depth + self.prompt_tokens + self.generated_tokens / 2


class Cycle(NamedTuple):
    """The work in which each running request is replaced once. Each array has one entry a load."""

    batch: Floats
    decode: Workload  # of the requests that go through the layers together
    prefill: Workload  # of the prompts that share a pass
    prefills: Floats  # such groups, one after the other

    def seconds(self, decode_s: Floats, prefill_s: Floats) -> Floats:
        return decode_s + self.prefills * prefill_s


def cycle_of(plan: Plan, request: Request, clients: Floats, max_batch: int | None, year: float) -> Cycle:
    in_cache = max(np.floor(sequences_in_cache(plan, request.mean_context)), 1)
    batch = np.minimum(clients, min(in_cache, max_batch or usual_batch_limit(plan)))
    # A server keeps the stages of a layer split busy with parts of the batch. llama.cpp does not.
    overlap = np.minimum(batch, plan.pipeline_stages) ** (steps.PIPELINE_SCALING * is_calibrated(plan))
    together = np.clip(steps.PASS_TOKENS / request.prompt_tokens, 1, np.sqrt(batch))
    prompt, generated, depth = request
    return Cycle(
        batch,
        Workload.of("decode", max(generated - 1, 1), depth + prompt, batch / overlap, year),
        Workload.of("prefill", prompt, depth, together, year),
        batch / together / overlap,
    )


def predict_loads(
    deployment: Deployment,
    request: Request,
    concurrency: ArrayLike,
    max_batch: int | None = None,
    year: float | None = None,
    calibration: Calibration | None = None,
    drafts: Drafts | None = None,
) -> list[PredictedLoad]:
    """One for each concurrency. `max_batch` is the server's limit, such as max_num_seqs."""
    clients = np.asarray(concurrency, dtype=float).reshape(-1)
    if not (valid := (clients >= 1) & (clients <= MOST_CLIENTS)).all():
        raise EstimateError(f"concurrency is {clients[~valid][0]:g}: it must be 1 to {MOST_CLIENTS:,}.")
    plan = plan_for(deployment)
    cycle = cycle_of(plan, request, clients, max_batch, year or np.nan)
    decode_s, prefill_s, width = _phase_seconds(plan, cycle, calibration or shipped())
    if drafts:
        drafted = (plan, cycle.decode, drafts, calibration or shipped())
        decode_s = decode_s / gains(*drafted)
        width = np.hypot(width, half_width(*drafted) * decode_s / cycle.seconds(decode_s, prefill_s))
    ceiling = _ceiling_tps(plan, request, np.minimum(clients, max_batch or np.inf), drafts)
    tokens = cycle.batch * request.generated_tokens
    cycle_s = np.maximum(cycle.seconds(decode_s, prefill_s), tokens / (MOST_OF_CEILING * ceiling))
    expected = tokens / cycle_s
    own_ttft_s = np.minimum(prefill_s * np.sqrt((1 + cycle.prefills) / 2), cycle_s - decode_s)
    columns = (
        clients,
        ceiling,
        expected,
        expected * np.exp(-width),
        np.minimum(expected * np.exp(width), ceiling),
        expected * np.exp(-width - ALARM_MARGIN),
        1000 * (cycle_s - own_ttft_s) / cycle.decode.tokens,
        1000 * (own_ttft_s + cycle_s * (clients / cycle.batch - 1)),
        cycle.batch,
    )
    limit = max_batch or usual_batch_limit(plan)
    return [
        PredictedLoad(
            *row, "clients" if row[-1] == row[0] else "batch limit" if row[-1] == limit else "kv cache"
        )  # type: ignore[call-arg]
        for row in np.array(columns).T.tolist()
    ]


def load_assumptions(deployment: Deployment) -> Iterator[str]:
    plan = plan_for(deployment)
    yield (
        "Under load, each client sends its next request when the last is answered, and no prompt is found in a "
        f"prefix cache. At most {usual_batch_limit(plan):,} requests run at once."
    )
    if is_calibrated(plan):
        yield (
            f"The server takes {MEMORY_SHARE:.0%} of the memory. Its speed under load follows published load tests "
            "of vLLM, SGLang and TensorRT-LLM."
        )
        if plan.tensor_ways > 1:
            link = deployment.device.link_gb_s
            over = f"a link of {link:g} GB/s" if link else "PCIe"
            yield f"Under load, the GPUs exchange their results over {over}."
    else:
        yield f"No load test of {plan.runtime.title} is published, so its load follows from its batched speeds."


def _phase_seconds(plan: Plan, cycle: Cycle, calibration: Calibration) -> tuple[Floats, Floats, Floats]:
    """Gives the seconds of the decode steps, and of one group of prompts; and half the 80% range of log throughput."""
    phases = (cycle.decode, cycle.prefill)
    if is_calibrated(plan):
        (decode_s, width), (prefill_s, _) = (steps.server_seconds(plan, one) for one in phases)
        return decode_s, prefill_s, np.full_like(decode_s, width)
    decode, prefill = (speeds_of(plan, one, calibration) for one in phases)
    decode_s = cycle.decode.total_tokens / decode.expected_tps
    prefill_s = cycle.prefill.total_tokens / prefill.expected_tps
    slow_s = cycle.seconds(
        cycle.decode.total_tokens / decode.expected_low_tps,
        cycle.prefill.total_tokens / prefill.expected_low_tps,
    )
    return decode_s, prefill_s, np.log(slow_s / cycle.seconds(decode_s, prefill_s))


def _ceiling_tps(plan: Plan, request: Request, batch: Floats, drafts: Drafts | None) -> Floats:
    """Every client is in the batch, and prompts ride along in decode steps, so they read no weights of their own."""
    prompt, generated, depth = request
    stages = np.minimum(batch, plan.pipeline_stages)
    decoding = Workload.of("decode", generated, depth + prompt - 1, batch / stages, np.nan)
    if drafts:
        decode = ceiling_counts(plan, verifications(decoding, drafts)) / drafts.tokens_per_pass
    else:
        decode = ceiling_counts(plan, decoding)
    prefill = ceiling_counts(plan, Workload.of("prefill", max(prompt - 1, 1), depth, batch / stages, np.nan))
    riding = np.isin(Counts._fields, ("rows", "pairs"))[:, None]
    *_, operator_s = operator_seconds(plan, decode + prefill * riding)
    ceiling: Floats = batch * generated / operator_s.sum(axis=0)
    return ceiling
