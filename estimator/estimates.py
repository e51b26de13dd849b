"""The entry for a whole request: names in, both phases and the memory out."""

from dataclasses import dataclass, field
from typing import Any

from estimator.calibration.coefficients import Calibration, shipped
from estimator.catalog import Catalog, Match
from estimator.deployment import Deployment
from estimator.device import Device
from estimator.errors import EstimateError
from estimator.memory import Memory, memory_needed
from estimator.model import Model
from estimator.prediction import Prediction, estimate_phase
from estimator.runtime import find_runtime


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
    kv_cache: bool
    calibration: Calibration = field(repr=False, compare=False)

    @property
    def ttft_ms(self) -> float:
        """The expected time to the first token, with the model already loaded."""
        return 1000 * self.prefill.tokens / self.prefill.expected_tps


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
    catalog, calibration = catalog or Catalog.bundled(), calibration or shipped()
    if isinstance(model, str):
        model = catalog.find_model(model).require()
    if isinstance(device, str):
        device = _likeliest(catalog.find_device(device, backend=settings.get("backend")))
    if isinstance(settings.get("host"), str):
        settings["host"] = _likeliest(catalog.find_device(settings["host"], backend="cpu"))
    quant = find_runtime(settings.get("runtime")).spell_quant(quant)
    deployment = Deployment(model, catalog.find_quant(quant, model).require(), device, **settings)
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
        ),
        memory_needed(deployment, depth + prompt_tokens + generated_tokens, sequences, kv_cache),
        kv_cache,
        calibration,
    )


def _likeliest(match: Match[Device]) -> Device:
    """A phone has no likeliest engine, so it needs its back end."""
    kinds = [device.kind for device in match.choices]
    return match.choices[0] if kinds and (kinds[0] != "cpu" or len(set(kinds)) == 1) else match.require()
