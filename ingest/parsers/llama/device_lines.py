"""The lines in which each of llama.cpp's back ends lists its devices, and those that place the weights."""

import re
from collections.abc import Callable

from ingest.parsers.figures import positive
from ingest.parsers.llama.devices import MOST_DEVICES, Gpu, Handle, cpu_name, read_handle
from ingest.parsers.llama.notes import Notes
from ingest.patterns import lazy_pattern

LineReader = tuple[re.Pattern[str], Callable[[Notes, re.Match[str]], None]]

# The memory table's self = model + context + compute.
_OWN_MIB = lazy_pattern(r"(?<![0-9])([0-9]{1,9}) = {1,12}[0-9]{1,9} \+ {1,12}[0-9]{1,9} \+ {1,12}[0-9]{1,9}")

MARKERS = (
    *(" devices:", " devices (", "compute capability", ", VMM: ", "| uma: ", "GPU name:", "ggml_metal_init"),
    *("ggml_opencl: ", "ggml-hex: ", "SYCL GPUs", "using device", "MiB free)", "buffer size", "device_info:"),
    *(
        "memory_breakdown_print",
        ":gpu:",
        "model_devices: - device",
        "Device 0: ",
        "Device 1: ",
        "Device 2: ",
        "Device 3: ",
        "GPU acceleration",
    ),
)


def _list(
    notes: Notes, handle: Handle, name: str, memory_mib: float | None = None, is_integrated: bool = False
) -> None:
    listed = notes.header().listed
    known = listed.get(handle, Gpu(""))
    name = "RPC server" if handle[0] == "rpc" else name  # not its address
    if len(listed) < MOST_DEVICES:
        listed[handle] = Gpu(
            name.strip() or known.name, memory_mib or known.memory_mib, is_integrated or known.is_integrated
        )


def _count(notes: Notes, found: re.Match[str]) -> None:
    backend = found[1].lower()
    # SYCL prints its table again for every context.
    header = notes.process(f"{backend} list", "", is_once=backend != "sycl")
    header.facts["listing"] = backend
    if not header.chosen:
        header.listed = {handle: gpu for handle, gpu in header.listed.items() if handle[0] != backend}


def _cuda(notes: Notes, found: re.Match[str]) -> None:
    if not (found[3] or "listing" in notes.processes.current.header.facts):
        return
    usual = "rocm" if found[3] == "gfx" or "AMD" in found[2] else "cuda"
    memory = re.search(r"VRAM: ([0-9]{1,9}) MiB", found.string)
    backend = notes.header().facts.get("listing", usual)
    _list(notes, (backend, int(found[1])), found[2], positive(memory[1]) if memory else None)


def _vulkan(notes: Notes, found: re.Match[str]) -> None:
    name = re.sub(r" \([^()]*\)$", "", found[3])
    _list(notes, ("vulkan", int(found[1] or found[2])), name, is_integrated="| uma: 1" in found.string)


def _metal(notes: Notes, found: re.Match[str]) -> None:
    name = re.sub(r"^MTL[0-9] ?\(?|\)$", "", found[1].strip())
    known = notes.processes.current.header.listed.get(("metal", 0))
    # Every new context names the GPU again.
    if known is None or (name and known.name != name):
        _list(notes, ("metal", 0), name)


def _opencl(notes: Notes, found: re.Match[str]) -> None:
    _list(notes, ("opencl", 0), found[1].partition(" (OpenCL")[0])


def _hexagon(notes: Notes, found: re.Match[str]) -> None:
    _list(notes, ("hexagon", 0), f"Hexagon {found[1]}")


def _sycl_row(notes: Notes, found: re.Match[str]) -> None:
    """OpenCL's rows repeat the GPUs that Level Zero has listed. The oldest table does not tell them apart."""
    kind, header = found[2] or ":gpu:", notes.processes.current.header
    is_repeat = "opencl" in kind and "level zero" in header.facts
    if ":gpu:" in kind and not is_repeat and (found[2] or "sycl list" in header.facts):
        _list(notes, ("sycl", int(found[1])), found[3])
    if "level_zero" in kind:
        notes.process("level zero", "")


def _sycl_chosen(notes: Notes, found: re.Match[str]) -> None:
    header = notes.header()
    header.chosen = {("sycl", int(index)): None for index in found[1].split(",") if index}
    header.listed = {handle: gpu for handle, gpu in header.listed.items() if handle in header.chosen}


def _using(notes: Notes, found: re.Match[str]) -> None:
    if handle := read_handle(found[1]):
        name = re.sub(r"\) \((?:unknown id|[0-9a-f:.]{1,20})?$", "", found[2])
        _list(notes, handle, "" if name == "Hexagon" else name)
        notes.header().chosen[handle] = None


def _tensor_parallel(notes: Notes, found: re.Match[str]) -> None:
    """The members of a Meta device, which stands for them in all later lines."""
    _using(notes, found)
    notes.header().facts["split"] = "tensor"


def _device_info(notes: Notes, found: re.Match[str]) -> None:
    if handle := read_handle(found[1]):
        _list(notes, handle, "" if found[2] == "Hexagon" else found[2], positive(found[3]))
    elif found[1] == "CPU":
        facts = notes.process("no gpu", "").facts  # which any GPU in the list outweighs
        if name := cpu_name(found[2]):
            facts["cpu"] = name


def _acceleration(notes: Notes, found: re.Match[str]) -> None:
    notes.process("backend", found[1].lower())


def _buffer(notes: Notes, found: re.Match[str]) -> None:
    name, load = found[1].strip(), notes.load()
    if name.startswith("Meta("):  # the size is that of each member's share
        load.buffers_mib |= dict.fromkeys(notes.header().chosen, positive(found[2]) or 0)
        return
    handle = read_handle(name)
    if handle is None and " " in name:  # Vulkan once named buffers after the card
        listed = notes.header().listed
        alike = [handle for handle, gpu in listed.items() if gpu.name == name]
        handle = next(
            (one for one in alike if one not in load.buffers_mib), ("vulkan", len(load.buffers_mib))
        )
        if handle not in listed:
            _list(notes, handle, name)
    if "_Split" in name:
        load.facts["split"] = "row"
    if len(load.buffers_mib) < MOST_DEVICES and name != "CUDA_Split":
        load.buffers_mib[handle] = load.buffers_mib.get(handle, 0) + (positive(found[2]) or 0)


def _memory_row(notes: Notes, found: re.Match[str]) -> None:
    header = notes.processes.current.memory_table()
    if header is None or len(header.in_memory_table) >= MOST_DEVICES:
        return
    if own := _OWN_MIB.search(notes.line.text):
        notes.processes.current.add_memory(int(own[1]), notes.line.excerpt(*own.span()))
    handle = read_handle(found[1])
    sizes = re.match(r" {0,20}([0-9]{1,9}) =[^(]{1,30}\([^=]{1,20}= {0,20}([0-9]{1,9})", found[3])
    if handle and sizes:
        gpu = Gpu(found[2] or "", positive(sizes[1]))
        # Hexagon's row shows no weights even when it holds them all.
        header.in_memory_table[handle] = (gpu, sizes[2] != "0" or handle[0] == "hexagon")
    elif found[1] == "Host":
        header.in_memory_table[None] = (Gpu(""), True)


_PATTERNS = (
    (r"[Ff]ound [0-9]{1,3} (CUDA|ROCm|MUSA|Vulkan|SYCL) devices", _count),
    (r"Device ([0-9]{1,2}): ([^,]{0,120})(?:, (compute capability|gfx)|$)", _cuda),
    (r"(?:Vulkan([0-9]{1,2}):|ggml_vulkan: ([0-9]{1,2}) =) ([^|]{1,200}) \| uma", _vulkan),
    (r"ggml_metal\w{0,20}: (?:GPU name|picking default device):(.{1,80})", _metal),
    (r"ggml_opencl: (?:selecting |selected |default )?device: '([^']{1,200})'", _opencl),
    (r"ggml-hex: Hexagon Arch version (v[0-9]{2,3})", _hexagon),
    (r"^\| ?([0-9]{1,2})\|(?: {0,20}\[([\w:]{1,40})\]\|)?([^|]{1,120})\|", _sycl_row),
    (r"SYCL GPUs: \[([0-9,]{1,60})\]", _sycl_chosen),
    (r"using device (\S{1,60}) \((.{0,200})\) - [0-9]{1,20} MiB free", _using),
    (r"model_devices: - device [0-9]{1,2}: (\S{1,60}) \((.{0,200})\)$", _tensor_parallel),
    (r"(?:- |^ {1,4})(\w{1,12}) {0,12}: (.{1,200}) \(([0-9]{1,9}) MiB, [0-9]{1,20} MiB free\)", _device_info),
    (r"using (CUDA|ROCm|OpenCL) for GPU acceleration", _acceleration),
    (r"load_tensors: (.{1,120}?) (?:model )?buffer size = {0,12}([0-9.,]{1,12}) MiB", _buffer),
    (r"breakdown_print: \| {1,6}- ([^\s|]{1,60})(?: \(([^|]{0,200})\))? {0,200}\|(.*)", _memory_row),
)
RULES: tuple[LineReader, ...] = tuple((lazy_pattern(pattern), action) for pattern, action in _PATTERNS)
