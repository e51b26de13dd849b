"""The device, back end and host that the text gives a run. Where it stays open, there is none."""

from collections.abc import Callable
from typing import NamedTuple

from estimator import Device
from estimator.catalog.device_groups import BESIDE
from estimator.catalog.device_words import device_key, take_apart
from estimator.device import can_drive
from estimator.vocabulary.backends import BACKEND_VENDORS, ENGINES
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.scope import MentionScope, StoredMention

# Whose devices a back end drives. ROCm builds of 2024 call themselves CUDA, and Intel Macs have AMD cards.
LIKELY_VENDORS: dict[str, tuple[str, ...]] = {
    **{backend: (vendor,) for backend, vendor in BACKEND_VENDORS.items()},
    "cuda": ("NVIDIA", "AMD"),
    "metal": ("Apple", "AMD"),
    "sycl": ("Intel",),
}
# Words that name no back end, and yet tell what kind of device is meant.
SOME_GPU, SOME_PHONE = "gpu", "phone"
SHORTEST_UNKNOWN_NAME = 7


class NamedDevice(NamedTuple):
    mention: StoredMention
    devices: tuple[Device, ...]  # none if the catalog lacks it

    @property
    def is_cpu(self) -> bool:
        return (
            all(device.kind == "cpu" for device in self.devices)
            if self.devices
            else self.mention.subject == "cpu"
        )

    @property
    def is_integrated(self) -> bool:
        return bool(self.devices) and all(
            device.kind == "gpu" and device.shares_memory and not device.chip for device in self.devices
        )


def named_devices(scope: MentionScope, backend: str | None, known: UserCatalog) -> list[NamedDevice]:
    """Those that the back end can drive. A full name that the catalog lacks stays, so that none stands in for it."""
    named = []
    for mention in scope.about("chip", "cpu"):
        if devices := known.find_device(mention.name, backend).candidates:
            named.append(NamedDevice(mention, devices))
        elif _is_full_name(mention.name) and not known.find_device(mention.name).candidates:
            fits = backend is None or (ENGINES.get(backend) == "cpu") == (mention.subject == "cpu")
            named += [NamedDevice(mention, ())] if fits else []
    for vendor in LIKELY_VENDORS.get(backend or "", ()):
        if made := [one for one in named if not one.devices or one.devices[0].vendor == vendor]:
            return made
    return [] if backend in LIKELY_VENDORS else named


def without_build_machines(named: list[NamedDevice], scope: MentionScope, setup: Setup) -> list[NamedDevice]:
    """A phone's report also names the computer that exported the model or built the runner."""
    is_exported = setup.runtime == "executorch" and setup.backend != "cuda"
    phones = [one for one in named if any("mobile" in device.traits for device in one.devices)]
    is_on_phone = any(mention.name == SOME_PHONE for mention in scope.about("backend"))
    if phones and (is_exported or is_on_phone):
        return phones
    if is_on_phone:
        return [one for one in named if not one.devices and one.mention.subject == "chip"]
    if is_exported and setup.backend is None:
        return [one for one in named if all(device.kind == "cpu" for device in one.devices)]
    return named


def fitting_the_log(named: list[NamedDevice], setup: Setup, logged: tuple[Device, ...]) -> list[NamedDevice]:
    """The text may narrow the log's own name, or stand in for one that tells only the maker."""
    if logged:
        return [one for one in named if one.devices and _ids(one.devices) < _ids(logged)]
    if setup.origins.device in (None, "guess") or setup.device == "Hexagon":
        return named
    vendors = set() if any(map(str.isdigit, setup.device or "")) else take_apart(setup.device or "").vendors
    return [one for one in named if one.devices and (one.devices[0].vendor or "").lower() in vendors]


def candidates(named: list[NamedDevice], scope: MentionScope, backend: str | None) -> list[NamedDevice]:
    """The names that speak for the run. A CPU beside a GPU is its host."""
    accelerators = [one for one in named if not one.is_cpu]
    accelerators = [one for one in accelerators if not one.is_integrated] or accelerators
    if not accelerators and backend is None and _nearest_backends(scope, with_vague=True) - {"cpu"}:
        return []
    pool = accelerators or named
    nearest = scope.nearest([one.mention for one in pool])
    own = [one for one in pool if one.mention in nearest]
    # A label with only a CPU in it, among GPUs' figures, is not to be passed over.
    if accelerators and backend is None:
        labels = scope.nearest([one.mention for one in named])
        cpus = [one for one in named if one.mention in labels]
        if all(one.is_cpu and one.mention.role in ("label", "heading") for one in cpus) and _follow_runs(
            cpus, own, scope
        ):
            own += cpus
    return [_most_exact(one, pool) for one in own]


def settled(own: list[NamedDevice], is_possible: Callable[[NamedDevice], bool]) -> NamedDevice | None:
    """The one device that is left when the impossible ones are ruled out."""
    if together := [one for one in own if BESIDE in one.mention.name]:
        own = together  # the others are its parts
    left = sorted(filter(is_possible, own), key=lambda one: (not one.devices, len(one.devices)))
    return left[0] if left and all(_agree(left[0], one) for one in left) else None


def count_of(chosen: NamedDevice, named: list[NamedDevice], scope: MentionScope) -> int | None:
    counted = [one.mention for one in named if "count" in one.mention.values and _agree(chosen, one)]
    return max((int(mention.values["count"]) for mention in scope.nearest(counted)), default=None)


def guess_backend(scope: MentionScope, devices: tuple[Device, ...]) -> str | None:
    """The CPU only where a label says so: in a sentence, "only the CPU works" is the complaint."""
    backends = _nearest_backends(scope, with_vague=False, devices=devices)
    return backends.pop() if len(backends) == 1 else None


def _nearest_backends(scope: MentionScope, with_vague: bool, devices: tuple[Device, ...] = ()) -> set[str]:
    def fits(mention: StoredMention) -> bool:
        if mention.name in (SOME_GPU, SOME_PHONE):
            return with_vague and mention.name == SOME_GPU
        if mention.name == "cpu":
            return with_vague or mention.role in ("label", "heading")
        vendors = LIKELY_VENDORS.get(mention.name, ())[:1]
        return not devices or any(
            can_drive(mention.name, device) and vendors in ((), (device.vendor,)) for device in devices
        )

    mentions = list(filter(fits, scope.about("backend")))
    return {mention.name for mention in scope.nearest(mentions)}


def _follow_runs(cpus: list[NamedDevice], gpus: list[NamedDevice], scope: MentionScope) -> bool:
    """Says whether other figures stand between the GPU's name and the CPU's."""
    return bool(cpus and gpus) and any(
        gpus[-1].mention.line < line < cpus[0].mention.line for line in scope.run_lines
    )


def _most_exact(one: NamedDevice, pool: list[NamedDevice]) -> NamedDevice:
    """A title may say M3, or RTX 3060, where the text goes on to say M3 Max, or 3060 12GB."""
    exact = [other for other in pool if other.devices and _is_narrower(other, one)]
    return exact[0] if exact and all(_agree(exact[0], other) for other in exact) else one


def _is_narrower(other: NamedDevice, one: NamedDevice) -> bool:
    if not one.devices:
        return False
    chip, other_chip = one.devices[0].chip or "", other.devices[0].chip or ""
    is_loose = one.mention.role == "sentence" and chip.startswith("Apple M")
    return _ids(other.devices) < _ids(one.devices) or (is_loose and other_chip.startswith(f"{chip} "))


def _agree(one: NamedDevice, other: NamedDevice) -> bool:
    own, others = (_ids(named.devices) or {device_key(named.mention.name)} for named in (one, other))
    return bool(own & others)


def _ids(devices: tuple[Device, ...]) -> set[str]:
    return {device.id for device in devices}


def _is_full_name(name: str) -> bool:
    return BESIDE in name or (name[0].isalpha() and len(name) >= SHORTEST_UNKNOWN_NAME)
