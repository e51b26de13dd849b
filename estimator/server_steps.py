"""The time of a server's passes: physical terms at the GPU's nominal figures, each with a fitted slowdown."""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from estimator.batching import cache_copies
from estimator.plan import Plan, best_peak
from estimator.workload import Counts, Floats, Workload, count

FILE = Path(__file__).with_name("calibration") / "server_factors.json"

PASS_TOKENS = 8192  # of prompts, in one pass
ROUTING_EXPONENT = 0.85
PIPELINE_SCALING = 0.5
PCIE_GB_S = 25  # PCIe 4.0 x16, one way
A100_TFLOPS = 312
ACTIVATION_BYTES = 2
ALL_REDUCES = 2  # in each layer of a tensor split

# Each factor's value before any data, and the deviation of its logarithm. All but those in µs are slowdowns.
PRIORS = {
    "weights": (1.2, 0.15),
    "expert weights": (1.3, 0.25),
    "matmul": (1.5, 0.3),
    "expert matmul": (2.5, 0.4),
    "narrow matmul": (1.3, 0.3),  # for each halving of the arithmetic's width
    "unpacked matmul": (1.2, 0.3),  # weights that are widened to FP16 first
    "card matmul": (1.3, 0.3),  # no HBM: these cards' FP16 peak is for sums in FP16, or at a boost clock
    "large matmul": (1.1, 0.15),  # for each doubling of the peak over an A100's: power holds the largest back
    "cache": (1.3, 0.3),
    "attention": (2.0, 0.4),
    "activations": (1.2, 0.4),
    "layer µs": (40, 0.5),
    "expert layer µs": (40, 0.6),
    "special layer µs": (40, 0.6),  # latent attention and recurrent layers have many small kernels
    "token µs": (20, 0.7),  # sampling, and the scheduler's work for each running request
    "request µs": (2000, 0.7),
    "prompt pass layer µs": (300, 0.7),  # these passes are not replayed from a captured graph
    "link µs": (8, 0.6),
    "pcie µs": (25, 0.6),
    "link": (1.5, 0.4),
    "pcie": (2.0, 0.5),
    "other vendor": (1.3, 0.3),
}
Factors = Mapping[str, float]


class StepTerms(NamedTuple):
    """These are the terms of a whole phase, with one entry a batch size.

    The first nine are seconds, and the rest counts or flags.
    """

    weights: Floats
    expert_weights: Floats
    matmul: Floats
    expert_matmul: Floats
    cache: Floats
    attention: Floats
    activations: Floats
    link: Floats
    pcie: Floats
    layers: Floats
    expert_layers: Floats
    special_layers: Floats
    prompt_layers: Floats
    link_exchanges: Floats
    pcie_exchanges: Floats
    tokens: Floats
    requests: Floats
    halvings: Floats
    doublings: Floats
    is_unpacked: Floats
    is_card: Floats
    is_other_vendor: Floats


def seconds(terms: StepTerms, factors: Factors) -> Floats:
    """A kernel reads and computes at once, so it takes about the longer of its two times."""
    matmul = factors["narrow matmul"] ** terms.halvings * factors["unpacked matmul"] ** terms.is_unpacked
    matmul = matmul * factors["card matmul"] ** terms.is_card * factors["large matmul"] ** terms.doublings
    kernels_s = (
        np.hypot(factors["weights"] * terms.weights, factors["matmul"] * matmul * terms.matmul)
        + np.hypot(
            factors["expert weights"] * terms.expert_weights,
            factors["expert matmul"] * matmul * terms.expert_matmul,
        )
        + np.hypot(factors["cache"] * terms.cache, factors["attention"] * terms.attention)
        + factors["activations"] * terms.activations
        + factors["link"] * terms.link
        + factors["pcie"] * terms.pcie
    )
    fixed_us = (
        factors["layer µs"] * terms.layers
        + factors["expert layer µs"] * terms.expert_layers
        + factors["special layer µs"] * terms.special_layers
        + factors["link µs"] * terms.link_exchanges
        + factors["pcie µs"] * terms.pcie_exchanges
        + factors["token µs"] * terms.tokens
        + factors["request µs"] * terms.requests
    )
    launches_s = factors["prompt pass layer µs"] * terms.prompt_layers / 1e6
    total: Floats = np.hypot(kernels_s, launches_s) + fixed_us / 1e6
    return total * factors["other vendor"] ** terms.is_other_vendor


def nominal_terms(plan: Plan, workload: Workload) -> StepTerms:
    model, device, ways = plan.deployment.model, plan.device.likely, plan.tensor_ways
    counts = count(model, workload, plan.stated_micro_batch or PASS_TOKENS, routing_exponent=ROUTING_EXPONENT)
    stacked, is_prefill = np.array(counts), workload.phase == "prefill"
    bandwidth, float_peak = ways * device.bandwidth_gb_s * 1e9, ways * best_peak(device, "fp16")[1] * 1e12
    precision = plan.deployment.quant.precision
    native_tflops = device.peak_tflops(precision) if precision in ("fp8", "fp4") else None
    matrix_peak = ways * native_tflops * 1e12 if native_tflops else float_peak
    is_expert = (plan.stored_bytes[:, Counts._fields.index("expert_passes")] > 0).astype(float)
    is_dense = plan.is_linear - is_expert

    layers = counts.passes * model.layers
    special = sum(kind.count for kind in model.recurrent) + sum(k.count for k in model.attention if k.kv_rank)
    # In a ring, each GPU sends all but its own share of the values, once to sum and once to spread them.
    sent_bytes = (
        ALL_REDUCES * model.layers * counts.rows * model.hidden * ACTIVATION_BYTES * 2 * (1 - 1 / ways)
    )
    exchanges, has_link = ALL_REDUCES * layers * np.log2(ways), device.link_gb_s is not None
    same = np.ones_like(layers)
    return StepTerms(
        weights=is_dense @ plan.stored_bytes @ stacked / bandwidth,
        expert_weights=is_expert @ plan.stored_bytes @ stacked / bandwidth,
        matmul=is_dense @ plan.flops @ stacked / matrix_peak,
        expert_matmul=is_expert @ plan.flops @ stacked / matrix_peak,
        cache=plan.is_attention @ plan.stored_bytes @ stacked * cache_copies(plan) / bandwidth,
        attention=plan.is_attention @ plan.flops @ stacked / float_peak,
        activations=plan.activation_bytes.sum(axis=0) @ stacked / bandwidth,
        link=sent_bytes / (device.link_gb_s * 1e9) if device.link_gb_s else 0 * same,
        pcie=sent_bytes / (PCIE_GB_S * 1e9) * (not has_link),
        layers=layers,
        expert_layers=counts.passes * model.expert_layers,
        special_layers=counts.passes * special,
        prompt_layers=layers * is_prefill,
        link_exchanges=exchanges * has_link,
        pcie_exchanges=exchanges * (not has_link),
        tokens=counts.head_rows,
        requests=workload.sequences * is_prefill,
        halvings=same * np.log2(matrix_peak / float_peak),
        doublings=same * np.log2(max(float_peak / ways / (A100_TFLOPS * 1e12), 1)),
        is_unpacked=same * (not native_tflops and plan.deployment.quant.family != "float"),
        is_card=same * ("hbm" not in device.traits),
        is_other_vendor=same * ((device.vendor or "NVIDIA").upper() != "NVIDIA"),
    )


def server_seconds(plan: Plan, workload: Workload) -> tuple[Floats, float]:
    """The expected time of a phase, and half the 80% range of its logarithm."""
    factors = shipped_factors()
    # Nearly all published tests are on NVIDIA's discrete GPUs.
    is_usual = plan.backend == "cuda" and not plan.deployment.device.shares_memory
    width = math.hypot(factors["half-width"], 0.4 * (not is_usual), 0.3 * plan.deployment.model.coarse)
    return seconds(nominal_terms(plan, workload), factors), width


@cache
def shipped_factors() -> Factors:
    """Gives them with the half-width of the 80% range of log throughput."""
    factors: Factors = json.loads(FILE.read_text(encoding="utf-8"))
    return factors
