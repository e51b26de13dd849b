"""What a slow decode rate matches, where no line says why. A match narrows the list and proves nothing."""

from dashboard.analysis.identity.identify import Identity
from dashboard.analysis.judging.cohort import Cohort
from dashboard.analysis.rules.advice import expected_after
from dashboard.analysis.rules.placement import is_all_on_gpu, is_card, would_fit
from dashboard.analysis.wording import figure
from estimator import Prediction
from estimator.memory import memory_needed
from estimator.misplaced import cpu_layers_matching, decode_tps_over_pcie
from estimator.runtime import find_runtime

DISK_GB_S = 5
STALLED_SHARE = 0.15  # of the expected speed
ROOMY_SHARE = 0.5  # of the GPU's memory
SMALL_BAR = "On Vulkan, a card's decode is several times slower when Resizable BAR is off."


def explain_slow_decode(cohort: Cohort, row: int, prediction: Prediction) -> tuple[str | None, str]:
    """The likely cause, and the next step with its settings still to be spelled."""
    identity, deployment, decode = cohort.identity, cohort.identity.deployment, cohort.decode
    assert deployment is not None
    tps, depth = float(decode.tps[row]), round(decode.depth[row])
    read_gb_s = tps * prediction.bytes / prediction.tokens / 1e9
    read = f"It reads about {figure(read_gb_s)} GB/s"
    if deployment.device.kind == "cpu" or deployment.uses_host:
        return _on_cpu(read, read_gb_s, tps / prediction.expected_tps)
    clocks = "check clocks, power limits and other load on the device."
    is_on_vulkan = is_card(deployment.device) and cohort.setup.backend == "vulkan"
    if _may_be_split(identity) and (layers := cpu_layers_matching(deployment, tps, depth)):
        gain = expected_after(cohort, decode, row, deployment, "With all layers on the GPU")
        step = "Check how many layers are offloaded{show-offload}, and offload all{all-layers}."
        if would_fit(identity) is False:
            step = "Make it fit with a smaller model or quantisation."
        share = f"about {layers} of {deployment.model.layers} layers"
        likely = f"This speed matches a partial offload, with {share} on the CPU."
        return f"{likely} {SMALL_BAR}" if is_on_vulkan else likely, f"{step} {gain}".strip()
    slowest, fastest = decode_tps_over_pcie(deployment, depth)
    if is_card(deployment.device) and slowest <= tps <= fastest:
        return (
            f"{read}, which matches weights read over PCIe: the driver may have moved them to system memory.",
            "Check the GPU's free memory and its shared memory in use, and shorten the context{context} until it fits.",
        )
    if is_on_vulkan:
        return (
            SMALL_BAR,
            f"Turn Resizable BAR on in the firmware, or set GGML_VK_DISABLE_HOST_VISIBLE_VIDMEM=1. Then {clocks}",
        )
    if read_gb_s < DISK_GB_S and "mobile" not in deployment.device.traits:
        return f"{read}, which matches weights paged from disk.", "Check free memory and swap while it runs."
    in_slow_memory = "Decode is mostly reading weights, so they may sit in slower memory than assumed."
    step = f"Check that all weights are on the device{{show-offload}}; then {clocks}"
    return in_slow_memory if prediction.bound == "memory" else None, step


def _may_be_split(identity: Identity) -> bool:
    """A runtime that places the layers itself leaves none behind while the GPU has room to spare."""
    setup, deployment = identity.setup, identity.deployment
    if deployment is None or not is_card(deployment.device) or is_all_on_gpu(identity):
        return False
    if setup.runtime and not find_runtime(setup.runtime).runs_ggml:
        return False  # the others keep a model on one processor, or fail
    memory = memory_needed(deployment, 1)
    is_automatic = find_runtime(setup.runtime).places_layers or setup.settings.gpu_layers == -1
    return not (is_automatic and memory.weights_gb < ROOMY_SHARE * (memory.capacity_gb or 0))


def _on_cpu(read: str, read_gb_s: float, share_of_expected: float) -> tuple[str, str]:
    threads = "Set the thread count to the fast physical cores that the process may use{threads}"
    if share_of_expected < STALLED_SHARE:
        paging = "weights paged from disk, " if read_gb_s < DISK_GB_S else ""
        return (
            f"{read}. So large a loss matches {paging}more threads than a container's CPU limit, a debug build or a "
            "power-saving mode.",
            f"{threads}, and check free memory, the build type and the power mode.",
        )
    return (
        f"{read}, which matches half-empty memory channels, two sockets, or threads on slow cores.",
        f"{threads}, and check the memory's speed and channels. On two sockets, spread the weights{{numa}}.",
    )
