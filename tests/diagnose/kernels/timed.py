"""Timings for tests: real ones from the sample logs, and constructed ones."""

from importlib.resources import files
from itertools import count

from estimator import Device
from ingest.parsing import parse
from ingest.records import Kernel
from roofwatch.diagnose.kernels.judgement import JudgedKernels
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.timings import Timing

ROUND_GPU = Device(id="g", name="Round GPU", kind="gpu", bandwidth_gb_s=1000, fp32_tflops=10, fp16_tflops=100)
_lines = count(1)


def sample(name):
    with files("sample_logs").joinpath(name).open("rb") as stream:
        kernels = parse(stream, name).kernels
    return [
        Timing(f"{name}-{at}", name, name, kernel.line, kernel, None) for at, kernel in enumerate(kernels)
    ]


def timed(name, variant, time_ms, params=None, device=None, log="log", format="constructed", **fields):
    kernel = Kernel(
        format=format,
        sources=(),
        name=name,
        variant=variant,
        params=params or {},
        time_ms=time_ms,
        **fields,
    )
    line = next(_lines)
    return Timing(f"{log}-{line}", log, log, line, kernel, device)


def sweep(variant, times_ms, name="op", key="n", fixed=None, **fields):
    """At sizes 1, 4, 16 and so on."""
    return [
        timed(name, variant, time_ms, {key: 4**step, **(fixed or {})}, **fields)
        for step, time_ms in enumerate(times_ms)
    ]


def profiled(name, time_ms, shapes=None, row="host operator", **fields):
    fields = {"calls": 100, "profile_line": 1} | fields
    return timed(name, None, time_ms, {"shapes": shapes} if shapes else {}, profile_row=row, **fields)


def diagnosed(timings):
    return JudgedKernels(KernelResults.of(timings)).findings


def unjudged(timings):
    return JudgedKernels(KernelResults.of(timings)).gaps


def found(rule, timings):
    return [finding for finding in diagnosed(timings) if finding.rule == rule]
