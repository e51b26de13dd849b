"""Finds a device by the words that a log or a person uses for it."""

import re
from collections.abc import Iterator, Sequence

from estimator.backends import can_drive, engine_of
from estimator.catalog.match import LONGEST_NAME, Match, nearest_names
from estimator.device import Device

VENDOR_WORDS = {
    "nvidia": "nvidia",
    "geforce": "nvidia",
    "tesla": "nvidia",
    "amd": "amd",
    "radeon": "amd",
    "instinct": "amd",
    "intel": "intel",
    "apple": "apple",
    "qualcomm": "qualcomm",
    "huawei": "huawei",
}
FILLER_WORDS = frozenset({*VENDOR_WORDS, "graphics", "generation", "samsung", "processor", "series"})

WORD = re.compile(r"[^\W_]+|\+")
TRADEMARK = re.compile(r"\((?:r|tm)\)|[®™]")
BRACKETED = re.compile(r"\(([^()]*)\)")
# What a driver or an operating system appends to the name.
TRAILER = re.compile(
    r"\s(?:cpu\s+)?@.*|\s(?:w/|with)\s+radeon.*|\s\d+-cores?(?:\s+processor)$|\s\d+-cores$|\smodel b.*|:.*"
    r"|(?<=^sm-s\d{3})\w{1,2}$|(?<=^sm\d{4})-[a-z]{2}$"  # a Galaxy's region, a Snapdragon's speed bin
)
# A name that says nothing, so that the one in brackets is the device.
PLACEHOLDER = re.compile(r"(?:cuda|rocm|vulkan|sycl|metal|mtl|gpuopencl|gpu|)\d*")
MEMORY_SIZE = re.compile(r"\b(\d{1,4})\s?gi?b?\b")
CORE_COUNT = re.compile(r"\b(\d{1,3})[- ]?(?:cores?|c)\b(?:\s+gpu)?")

# Memory that a driver reports, over the size as sold: some is reserved, and it may be in GB or GiB.
REPORTED_SHARE = (0.84, 1.1)


def device_key(name: str) -> str:
    words = WORD.findall(TRADEMARK.sub(" ", name.lower()))
    return "".join(word for word in words if word not in FILLER_WORDS)


class DeviceIndex:
    def __init__(self, *tiers: Sequence[Device]) -> None:
        """A name in a later tier hides the same name in an earlier one."""
        self._by_id = {device.id.lower(): device for tier in tiers for device in tier}
        self._by_key: dict[str, list[Device]] = {}
        for tier in tiers:
            named: dict[str, list[Device]] = {}
            for device in tier:
                for key in {device_key(name) for name in (device.id, device.name, *device.aliases)} - {""}:
                    named.setdefault(key, []).append(device)
            self._by_key |= named
        self._names_by_key = {key: devices[0].name for key, devices in self._by_key.items()}

    def find(
        self, name: str, backend: str | None, memory_gb: float | None, gpu_cores: int | None
    ) -> Match[Device]:
        text = name.strip().lower()[:LONGEST_NAME]
        by_id = self._by_id.get(text)
        if by_id and (backend is None or can_drive(backend, by_id)):
            return Match(by_id)
        devices = next(filter(None, (self._named(spelling, memory_gb) for spelling in _spellings(text))), [])
        if not devices:
            return Match(
                reason=f"The catalog has no device named {name!r}.",
                suggest=lambda: nearest_names(device_key(text), self._names_by_key),
            )
        if backend is not None:
            driven = [device for device in devices if can_drive(backend, device)]
            if not driven:
                engine = engine_of(devices[0]).upper()
                return Match(
                    reason=f"The catalog has only the {engine} of {name!r}, which the {backend} back end does not use."
                )
            devices = driven
        if gpu_cores is not None and any(device.gpu_cores for device in devices):
            devices = [device for device in devices if device.gpu_cores == gpu_cores] or devices
        if memory_gb is not None:
            devices = [device for device in devices if _may_hold(device, memory_gb)] or devices
        if len({_speed_figures(device) for device in devices}) == 1:
            # Variants of one speed. The largest never makes a model seem too big.
            return Match(_holding(max(devices, key=lambda device: device.memory_gb or 0), memory_gb))
        names = tuple(device.name for device in devices)
        reason = f"{name!r} may be any of: {', '.join(names)}."
        return Match(choices=tuple(devices), reason=reason, suggest=lambda: names)

    def _named(self, text: str, memory_gb: float | None) -> list[Device]:
        devices = self._by_key.get(device_key(text), [])
        if devices and memory_gb and not any(_may_hold(device, memory_gb) for device in devices):
            # A bare name stands for the commonest variant; the log's memory size may point to another.
            sizes = range(int(memory_gb / REPORTED_SHARE[1]), int(memory_gb / REPORTED_SHARE[0]) + 1)[:64]
            variants = (self._by_key.get(f"{device_key(text)}{size}gb") for size in sizes)
            devices = next(filter(None, variants), devices)
        if not devices and (size := MEMORY_SIZE.search(text)):
            unsized = self._named(text.replace(size[0], " "), None)
            devices = [device for device in unsized if _may_hold(device, int(size[1]))]
        if not devices and (cores := CORE_COUNT.search(text)):
            uncounted = self._named(text.replace(cores[0], " "), None)
            devices = [device for device in uncounted if device.gpu_cores == int(cores[1])]
        vendors = {VENDOR_WORDS[word] for word in WORD.findall(text) if word in VENDOR_WORDS}
        return [
            device
            for device in devices
            if not vendors
            or device.vendor is None
            or device.vendor.lower() in vendors
            or _says(device, vendors)
        ]


def _spellings(text: str) -> Iterator[str]:
    """The name as given, then with less and less of what surrounds it."""
    text = TRADEMARK.sub(" ", text)
    yield text
    outside = text.partition("(")[0].strip()
    bracketed = BRACKETED.findall(text)
    if PLACEHOLDER.fullmatch(device_key(outside)):
        for inner in bracketed:
            yield inner.removeprefix("radv ")
        yield from re.findall(r"gfx\w+", text)
        return
    # Brackets hold a driver's name, unless they give a size or mark a laptop part.
    if any(MEMORY_SIZE.search(inner) or CORE_COUNT.search(inner) for inner in bracketed):
        outside = " ".join([outside, *(inner for inner in bracketed if inner[:1].isdigit())])
    if not any(word in inner for inner in bracketed for word in ("laptop", "mobile", "max-q")):
        yield outside
        yield TRAILER.sub("", outside)


def _says(device: Device, vendors: set[str]) -> bool:
    """Whether one of the device's own names has such a vendor word."""
    words = WORD.findall(" ".join((device.name, *device.aliases)).lower())
    return any(VENDOR_WORDS.get(word) in vendors for word in words)


def _may_hold(device: Device, memory_gb: float) -> bool:
    if device.memory_gb is None:
        return True
    share = memory_gb / device.memory_gb
    return share <= REPORTED_SHARE[1] and (device.shares_memory or share >= REPORTED_SHARE[0])


def _holding(device: Device, memory_gb: float | None) -> Device:
    """Cards are refitted with more memory, so a larger size in the log wins."""
    if memory_gb and device.memory_gb and memory_gb > device.memory_gb * REPORTED_SHARE[1]:
        return device.model_copy(update={"memory_gb": memory_gb})
    return device


def _speed_figures(device: Device) -> tuple[object, ...]:
    return device.kind, device.bandwidth_gb_s, device.fp32_tflops, device.fp16_tflops, device.int8_tops
