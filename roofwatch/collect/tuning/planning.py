"""What to try for a model on this machine, and where the estimator would start."""

from typing import Any, NamedTuple

from estimator import Device
from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.runtime import LLAMA_CPP
from estimator.serving.load import Request
from estimator.serving.splits import ANY_CARD, FREE_VRAM_GIB, expected_seconds
from ingest.errors import UnusableInput
from ingest.machines import Machine, ModelFile
from ingest.setups import Hardware, Setup
from roofwatch.collect.tuning.build import Build
from roofwatch.collect.tuning.search import Search
from roofwatch.collect.tuning.space import (
    ALL_ON_CPU,
    EXACT_CACHE,
    MORE_LAYERS,
    Memory,
    Point,
    Space,
    Trial,
    axes_of,
    thread_counts,
)
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.identify import identify
from roofwatch.wording import figure

ANY_CPU = Device(id="cpu", name="a CPU", kind="cpu", bandwidth_gb_s=50, fp32_tflops=1)


class Job(NamedTuple):
    """What the user will run."""

    request: Request
    context_tokens: int
    lossy_cache: str | None = None  # a type that may be tried


def space_for(
    file: ModelFile, job: Job, build: Build, machine: Machine, free_ram_gb: float, known: UserCatalog
) -> Space:
    on_cpu = _on_cpu(file, machine, known)
    gpus = [
        (gpu, next(iter(known.find_device(gpu.name, gpu.backend).candidates), None)) for gpu in build.gpus
    ]
    # Beside a card, llama.cpp leaves an integrated GPU alone.
    gpus = [pair for pair in gpus if not (pair[1] and pair[1].shares_memory)] or gpus
    memory, more_layers = Memory(on_cpu, None, free_ram_gb, job.context_tokens), [0]
    if gpus:
        (first, listed), free_gib = gpus[0], sum(gpu.free_mib for gpu, _ in gpus) / 1024
        free_gib = max(free_gib - FREE_VRAM_GIB * len(gpus[1:]), 0.001)
        card = (listed or ANY_CARD).model_copy(update={"memory_gb": free_gib, "kind": "gpu", "traits": ()})
        on_gpu = on_cpu.model_copy(update={"device": card, "backend": first.backend, "host": on_cpu.device})
        # On several cards, the layers that kept their experts would all land on the last.
        moves_experts = bool(on_cpu.model.experts) and len(gpus) == 1 and build.takes("cpu_expert_layers")
        shares_ram = bool(listed and listed.shares_memory)
        memory = Memory(on_cpu, on_gpu, free_ram_gb, job.context_tokens, moves_experts, shares_ram)
        more_layers = [*MORE_LAYERS, *[ALL_ON_CPU] * (shares_ram or not listed)]
    threads = thread_counts(build.usual_threads, machine.cores or 1, machine.usable_cpus or 1)
    return Space(memory, axes_of(threads, round(job.request.prompt_tokens), more_layers, job.lossy_cache))


def plain_point(space: Space, build: Build, job: Job) -> Point:
    """Gives llama.cpp's defaults, with only what must change for the model to fit."""
    usual = Point(build.usual_threads, build.usual_threads, flash_attention=not build.is_old)
    points = (
        usual._replace(more_layers=more, cache_type=cache, **smaller)
        for more in (0, ALL_ON_CPU)
        for cache in (EXACT_CACHE, job.lossy_cache or EXACT_CACHE)
        for smaller in list[dict[str, Any]](({}, {"flash_attention": True, "micro_batch": 128}))
    )
    if point := next(filter(space.deployment, points), None):
        return point
    memory = space.memory
    needed_gb = memory_needed(memory.on_cpu, job.context_tokens).total_gb
    on_gpu = memory.on_gpu and not memory.gpu_shares_ram and memory.on_gpu.device.memory_gb
    raise UnusableInput(
        f"The model does not fit. With a context of {job.context_tokens:,} tokens it takes {figure(needed_gb)} GB, and "
        f"{figure(memory.ram_gb)} GB of RAM{f' and {figure(on_gpu)} GiB on the GPU' if on_gpu else ''} are free. "
        "Use a smaller quantisation, a shorter --context or `--cache-type q8_0`, or close other programs."
    )


def best_guess(space: Space, plain: Point, request: Request) -> Point:
    """Runs the same search over predicted times. It is no guess where the devices are not known."""
    threads = min(plain.threads, space.axes["threads"][-1])
    start = plain._replace(threads=threads, prefill_threads=threads)
    memory = space.memory
    if memory.on_cpu.device is ANY_CPU or (memory.on_gpu and memory.on_gpu.device.id == ANY_CARD.id):
        return start
    # Which count of threads is best hangs on more than the estimator knows, so that is left to the trials.
    placing = Space(memory, {axis: space.axes[axis] for axis in ("micro_batch", "cache_type")})
    points = {
        trial: point
        for size in {*space.axes["micro_batch"], start.micro_batch}
        for cache in space.axes["cache_type"]
        if space.deployment(point := start._replace(micro_batch=size, cache_type=cache))
        for trial in space.trials(point)
    }

    def predicted_s(trial: Trial) -> float:
        deployment, (prompt, generated, depth) = space.deployment(points[trial]), request
        assert deployment is not None
        if trial.phase == "prefill":
            return expected_seconds(deployment, "prefill", prompt, depth, 1)
        return expected_seconds(deployment, "decode", generated, depth + prompt, 1)

    return Search(placing, start, predicted_s).run()


def _on_cpu(file: ModelFile, machine: Machine, known: UserCatalog) -> Deployment:
    hardware = Hardware(cpu=machine.cpu, probe=machine.probe)
    setup = file.describe(Setup(device=machine.chip or machine.cpu, backend="cpu", hardware=hardware))
    identity = identify(setup, setup, known)
    if not (identity.model and identity.quant):
        raise UnusableInput(
            f"The memory that {file.file} needs cannot be worked out. {identity.what_is_missing}"
        )
    device = identity.device or ANY_CPU
    return Deployment(
        identity.model, identity.quant, device, runtime=LLAMA_CPP, weight_bytes=file.weight_bytes
    )
