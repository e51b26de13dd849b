"""Back ends and runtimes: their spellings, the engine that each drives, and the usual one for a device."""

from estimator.device import Device
from estimator.quant import EXPORT_FAMILIES, Quant

ENGINES = {
    "cpu": "cpu",
    "xnnpack": "cpu",
    "cuda": "gpu",
    "rocm": "gpu",
    "metal": "gpu",
    "vulkan": "gpu",
    "sycl": "gpu",
    "opencl": "gpu",
    "musa": "gpu",
    "webgpu": "gpu",
    "qnn": "npu",
    "hexagon": "npu",
    "cann": "npu",
    "coreml": "npu",
}
BACKEND_SPELLINGS = {
    "blas": "cpu",
    "kleidiai": "cpu",
    "hip": "rocm",
    "mtl": "metal",
    "mps": "metal",
    "xpu": "sycl",
    "htp": "hexagon",
    "ascend": "cann",
}
GPU_BACKENDS = {"nvidia": "cuda", "amd": "rocm", "apple": "metal", "intel": "sycl", "qualcomm": "opencl"}
NPU_BACKENDS = {"qualcomm": "qnn", "apple": "coreml", "huawei": "cann"}

LLAMA_CPP = "llama.cpp"
EXECUTORCH = "executorch"
LLAMA_CPP_INSIDE = ("ollama", "llama-cpp-python", "llamafile", "koboldcpp", "lm studio", "ik_llama.cpp")


def spell_backend(name: str) -> str:
    name = name.strip().lower()
    return BACKEND_SPELLINGS.get(name, name)


def engine_of(device: Device) -> str:
    return "gpu" if device.kind == "soc" else device.kind


def can_drive(backend: str, device: Device) -> bool:
    """A back end that is not known here may drive anything."""
    return ENGINES.get(spell_backend(backend), engine_of(device)) == engine_of(device)


def usual_runtime(quant: Quant, backend: str | None) -> str:
    if quant.family in EXPORT_FAMILIES or backend in ("xnnpack", "qnn", "coreml"):
        return EXECUTORCH
    return "vllm" if quant.family == "checkpoint" else LLAMA_CPP


def usual_backend(device: Device, runtime: str) -> str:
    vendor = (device.vendor or "").lower()
    if device.kind == "cpu":
        return "xnnpack" if runtime == EXECUTORCH else "cpu"
    if device.kind == "npu":
        return NPU_BACKENDS.get(vendor, "npu")
    return GPU_BACKENDS.get(vendor, "vulkan")
