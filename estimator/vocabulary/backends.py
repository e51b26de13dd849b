"""Back ends: their spellings, and the kind of processor that each drives."""

ENGINES = {
    "cpu": "cpu",
    "xnnpack": "cpu",
    "gpu": "gpu",
    "cuda": "gpu",
    "rocm": "gpu",
    "metal": "gpu",
    "vulkan": "gpu",
    "sycl": "gpu",
    "opencl": "gpu",
    "musa": "gpu",
    "webgpu": "gpu",
    "npu": "npu",
    "qnn": "npu",
    "hexagon": "npu",
    "cann": "npu",
    "coreml": "npu",
    "rknpu": "npu",
}
# Of those that need one maker's hardware.
BACKEND_VENDORS = {
    "cuda": "NVIDIA",
    "rocm": "AMD",
    "metal": "Apple",
    "coreml": "Apple",
    "qnn": "Qualcomm",
    "hexagon": "Qualcomm",
    "cann": "Huawei",
    "rknpu": "Rockchip",
}
BACKEND_SPELLINGS = {
    "blas": "cpu",
    "kleidiai": "cpu",
    "xnn": "xnnpack",
    "gpuopencl": "opencl",
    "hip": "rocm",
    "mtl": "metal",
    "mps": "metal",
    "xpu": "sycl",
    "htp": "hexagon",
    "ascend": "cann",
}
_MIXED_CASE = ("ROCm", "Metal", "Vulkan", "OpenCL", "WebGPU", "Hexagon", "CoreML")
_TITLES = {name: name.upper() for name in ENGINES} | {title.lower(): title for title in _MIXED_CASE}


def backend_title(name: str | None) -> str:
    """Spells it as its makers write it. One that is not known here stays as it is."""
    return _TITLES.get(name or "", name or "")


def spell_backend(name: str) -> str:
    name = name.strip().lower()
    return BACKEND_SPELLINGS.get(name, name)
