"""What this computer is, as far as this process may use it."""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import archspec.cpu
import loky
import machineid
import psutil

from ingest.machines import Machine
from roofwatch.collect.gpus import cards, text_in
from roofwatch.collect.programs import answer_of

# Those that llama.cpp's kernels gain from: Linux's name for each, and llama.cpp's.
INSTRUCTIONS = {
    "avx2": "AVX2",
    "avx512f": "AVX512",
    "avx512_vnni": "AVX512_VNNI",
    "asimddp": "DOTPROD",
    "i8mm": "MATMUL_INT8",
}
MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
BOARD = Path("/proc/device-tree/model")
CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
ACCELERATOR_FILES = (
    "dri/renderD*",
    "accel*",
    "davinci*",
    "dxg",
    "nvidia[0-9]*",
    "nvhost-gpu",
    "neuron*",
    "hailo*",
)

_FILLER = re.compile(
    r"\((?:R|TM)\)|\b(?:AMD|Intel|Apple|CPU|Processor|Core|\d+-Cores?|\d+th Gen)\b|(?:@|w/|with ).*"
)


def this_computer() -> Machine:
    board, logical_cpus, usable_cpus = text_in(BOARD), os.cpu_count() or 1, loky.cpu_count()
    cpu = archspec.cpu.brand_string() or board or f"{archspec.cpu.host().name} CPU"
    cpu, is_apple_silicon = " ".join(cpu.split()), cpu.startswith("Apple ")
    limits = [int(text) for text in map(text_in, MEMORY_LIMITS) if text.isdecimal()]
    return Machine(
        name=machine_name(cpu, _unit_id() or "", f"{usable_cpus}cpu"),
        chip=cpu if is_apple_silicon else board or None,
        cpu=cpu,
        instructions=instructions_among(archspec.cpu.host().features),
        cores=min(psutil.cpu_count(logical=False) or logical_cpus, usable_cpus),
        logical_cpus=logical_cpus,
        usable_cpus=usable_cpus,
        memory_gb=round(min([psutil.virtual_memory().total, *limits]) / 1e9, 1),
        gpu_cores=_apple_gpu_cores() if is_apple_silicon else None,
        gpus=tuple(card.gpu for card in cards()),
        has_unread_accelerator=_has_unread_accelerator(),
    )


def instructions_among(features: Collection[str]) -> tuple[str, ...]:
    return tuple(name for feature, name in INSTRUCTIONS.items() if feature in features)


def machine_name(product: str, unit_id: str, otherwise: str = "") -> str:
    """A host's name is often a person's, and a serial number is private. So a short hash tells units apart."""
    words = re.findall(r"[A-Za-z0-9]+", _FILLER.sub(" ", product))[:5]
    return "-".join([*words, hashlib.sha256(unit_id.encode()).hexdigest()[:6] if unit_id else otherwise])


def _unit_id() -> str | None:
    """A container or a hosted runner is a new one each time, and its runs should still make one history."""
    is_hosted = (
        os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted" or "KUBERNETES_SERVICE_HOST" in os.environ
    )
    if is_hosted or any(mark.exists() for mark in CONTAINER_MARKS):
        return None
    with suppress(machineid.MachineIdNotFound):
        return machineid.hashed_id("roofwatch")
    return platform.node()


def _apple_gpu_cores() -> int | None:
    _, answer = answer_of(["ioreg", "-rc", "AGXAccelerator", "-d", "1"])
    return int(found[1]) if (found := re.search(r'"gpu-core-count" = ([1-9]\d{0,3})', answer)) else None


def _has_unread_accelerator() -> bool:
    """Each card that is read has a file or two of its own."""
    if sys.platform != "linux":
        return True
    return any(len(list(Path("/dev").glob(pattern))) > len(cards()) for pattern in ACCELERATOR_FILES)
