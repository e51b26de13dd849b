"""The entry for a whole request: names in, both phases and the memory out."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from estimator.batching import with_usual_split
from estimator.calibration.coefficients import Calibration, shipped
from estimator.catalog import Catalog, Match
from estimator.catalog.device_groups import count_conflict, find_group, likeliest_device
from estimator.deployment import Deployment
from estimator.device import Device
from estimator.errors import EstimateError
from estimator.memory import Memory, memory_needed
from estimator.model import Model
from estimator.obstacles import (
    Obstacle,
    context_obstacles,
    devices_title,
    draft_obstacles,
    memory_obstacles,
    refusals,
    server_obstacles,
)
from estimator.plan import plan_for
from estimator.prediction import Prediction, estimate_phase
from estimator.runtime import find_runtime
from estimator.serving.load import PredictedLoad, Request, predict_loads
from estimator.speculation import (
    MOST_DRAFT_TOKENS,
    USUAL_DRAFT_TOKENS,
    Drafts,
    Payoff,
    draft_bytes,
    method_named,
    payoff,
)
from estimator.workload import Workload


@dataclass(frozen=True)
class Estimate:
    deployment: Deployment
    prompt_tokens: int
    generated_tokens: int
    depth: int
    sequences: int
    prefill: Prediction
    decode: Prediction
    memory: Memory  # at the request's last token
    load: PredictedLoad | None  # with a concurrency
    kv_cache: bool
    calibration: Calibration = field(repr=False, compare=False)
    drafts: Drafts | None = None
    year: int | None = None

    def __repr__(self) -> str:
        deployment = self.deployment
        subject = f"{deployment.model.name} {deployment.quant.name} on {devices_title(deployment)}"
        speeds = (
            f"prefill {self.prefill.expected_tps:,.1f} and decode {self.decode.expected_tps:,.1f} tokens/s"
        )
        return f"<Estimate {subject}: {speeds if self.can_run else self.warnings[0]}>"

    @property
    def ttft_ms(self) -> float:
        """The expected time to the first token, with the model already loaded."""
        return 1000 * self.prefill.tokens / self.prefill.expected_tps

    @cached_property
    def payoff(self) -> Payoff | None:
        """Says what drafts gain in decode, at the load's batch if there is one."""
        batch, depth = self.load.batch if self.load else self.sequences, self.depth + self.prompt_tokens
        decode = Workload.of("decode", self.generated_tokens, depth, batch, self.year or float("nan"))
        return (
            payoff(plan_for(self.deployment), decode, self.drafts, self.calibration) if self.drafts else None
        )

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """Those that stop it come first."""
        context_tokens = self.depth + self.prompt_tokens + self.generated_tokens
        device = self.deployment.device
        found = (
            *memory_obstacles(self.deployment, self.memory),
            *server_obstacles(self.deployment, self.memory, context_tokens),
            *refusals(self.deployment),
            *context_obstacles(self.deployment, context_tokens),
            *([Obstacle("Rough", device.caveat or "", stops=False)] if device.from_family else ()),
            *draft_obstacles(self.deployment.model, self.drafts and self.drafts.drafter),
        )
        return tuple(sorted(found, key=lambda obstacle: not obstacle.stops))

    @property
    def can_run(self) -> bool:
        """Where it cannot, the speeds are only what the arithmetic gives, and out of reach."""
        return not any(obstacle.stops for obstacle in self.obstacles)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(str, self.obstacles))


def estimate(
    model: str | Model,
    quant: str,
    device: str | Device,
    *,
    prompt_tokens: int = 512,
    generated_tokens: int = 128,
    depth: int = 0,
    sequences: int = 1,
    year: int | None = None,
    kv_cache: bool = True,
    concurrency: float | None = None,
    draft: str | Model | None = None,
    draft_tokens: int | None = None,
    acceptance: float | None = None,
    catalog: Catalog | None = None,
    calibration: Calibration | None = None,
    **settings: Any,
) -> Estimate:
    """`depth` tokens are cached before the prompt, and decode follows it. `settings` go to Deployment."""
    for name, size in (("prompt_tokens", prompt_tokens), ("generated_tokens", generated_tokens)):
        if size < 1:
            raise EstimateError(f"{name} is {size}: it must be 1 or more.")
    if depth and not kv_cache:
        raise EstimateError(
            "Without a KV cache, no tokens are cached before the prompt: add the depth to the prompt."
        )
    if concurrency is not None and not kv_cache:
        raise EstimateError("A server under load is only predicted with a KV cache.")
    if draft is not None and not kv_cache:
        raise EstimateError("Speculative decoding is only predicted with a KV cache.")
    catalog, calibration = catalog or Catalog.bundled(), calibration or shipped()
    drafts = _drafts(draft, draft_tokens, acceptance, catalog)
    if isinstance(model, str):
        model = catalog.find_model(model).require()
    if isinstance(device, str):
        match = find_group(device, partial(catalog.find_device, backend=settings.get("backend")))
        settings |= devices_named(device, match, settings.get("device_count"))
    else:
        settings["device"] = device
    if isinstance(settings.get("host"), str):
        settings["host"] = likeliest_device(catalog.find_device(settings["host"], backend="cpu"))
    quant = find_runtime(settings.get("runtime")).spell_quant(quant)
    deployment = Deployment(model, catalog.find_quant(quant, model).require(), **settings)
    load = None
    if concurrency is not None:
        if "split" not in settings:
            deployment = with_usual_split(deployment)
        request = Request(prompt_tokens, generated_tokens, depth)
        (load,) = predict_loads(
            deployment, request, concurrency, year=year, calibration=calibration, drafts=drafts
        )
    context_tokens = depth + prompt_tokens + generated_tokens
    for_drafts = draft_bytes(deployment, drafts, context_tokens, sequences) if drafts else 0
    return Estimate(
        deployment,
        prompt_tokens,
        generated_tokens,
        depth,
        sequences,
        estimate_phase(deployment, "prefill", prompt_tokens, depth, sequences, year, calibration, kv_cache),
        estimate_phase(
            deployment,
            "decode",
            generated_tokens,
            depth + prompt_tokens,
            sequences,
            year,
            calibration,
            kv_cache,
            drafts,
        ),
        memory_needed(deployment, context_tokens, sequences, kv_cache, for_drafts),
        load,
        kv_cache,
        calibration,
        drafts,
        year,
    )


def _drafts(
    draft: str | Model | None, tokens: int | None, acceptance: float | None, catalog: Catalog
) -> Drafts | None:
    if draft is None:
        if tokens is not None or acceptance is not None:
            raise EstimateError("Say what drafts, with --draft: mtp, ngram or a model.")
        return None
    if acceptance is None:
        raise EstimateError(
            "Give the accepted share of the drafted tokens, such as --acceptance 0.7. It depends on the text, and "
            "llama-server prints it as `draft acceptance`."
        )
    if not 0 <= acceptance <= 1:
        raise EstimateError(f"acceptance is {acceptance:g}: it must be 0 to 1.")
    tokens = USUAL_DRAFT_TOKENS if tokens is None else tokens
    if not 1 <= tokens <= MOST_DRAFT_TOKENS:
        raise EstimateError(f"draft_tokens is {tokens}: it must be 1 to {MOST_DRAFT_TOKENS}.")
    if isinstance(draft, Model):
        return Drafts(draft, tokens, acceptance)
    return Drafts(method_named(draft) or catalog.find_model(draft).require(), tokens, acceptance)


def devices_named(name: str, match: Match[Device], count: int | None) -> dict[str, Any]:
    """Gives all that a device's name says, as arguments of `estimate`."""
    if conflict := count_conflict(name, match, count):
        raise EstimateError(conflict)
    said = {"device_count": match.count, "other_devices": match.others}
    return {"device": likeliest_device(match.or_family())} | {
        key: value for key, value in said.items() if value
    }
