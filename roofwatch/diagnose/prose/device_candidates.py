"""The devices, back end and host that a run's text offers."""

from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from estimator import Device
from estimator.catalog.device_groups import BESIDE
from estimator.catalog.device_words import device_key, take_apart
from estimator.device import can_drive, engine_of, is_card
from estimator.runtime import find_runtime
from estimator.vocabulary.backends import BACKEND_VENDORS, ENGINES
from ingest.setups import SOME_GPU, Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.candidates import Candidate, best_of, candidate_of, pooled
from roofwatch.diagnose.prose.claims import ELSEWHERE, PLACES, PORTABLE
from roofwatch.diagnose.prose.scope import NEAR_TIE, POINTED, Scope, Scored

SOME_PHONE = "phone"  # like SOME_GPU, a word among the back ends that only tells what kind of device is meant
ENGINE_NAMES = (SOME_GPU, "npu")
# Whose devices a back end drives. ROCm builds of 2024 call themselves CUDA, and Intel Macs have AMD cards.
LIKELY_VENDORS: dict[str, tuple[str, ...]] = {
    **{backend: (vendor,) for backend, vendor in BACKEND_VENDORS.items()},
    "cuda": ("NVIDIA", "AMD"),
    "metal": ("Apple", "AMD"),
    "sycl": ("Intel",),
}


class _Named(NamedTuple):
    scored: Scored
    devices: tuple[Device, ...]  # none if the catalog lacks it

    @property
    def name(self) -> str:
        return self.scored.claim.name


class _Kind(IntEnum):
    """Of the devices that a text names, only those of the highest kind did the work."""

    BUILD_MACHINE = -1
    HOST = 0
    CPU = 1
    INTEGRATED = 2
    ACCELERATOR = 3
    PHONE = 4


def speaks_of(scope: Scope, kind: str) -> bool:
    """Says whether the text shows a GPU or a phone to be at hand, with or without its name."""
    names = {one.claim.name for one in scope.scored("backend")}
    return kind in names or (kind == SOME_GPU and any(ENGINES.get(name) == "gpu" for name in names))


def guess_backend(scope: Scope, setup: Setup, logged: Sequence[Device], known: UserCatalog) -> str | None:
    """The CPU only where a label says so, or nothing speaks of a GPU: "only the CPU works" is a complaint."""
    if setup.backend:
        return setup.backend
    devices = logged or [device for one in _named(scope, None, known) for device in one.devices]
    has_gpu = speaks_of(scope, SOME_GPU) or any(engine_of(one) != "cpu" and not one.chip for one in devices)

    def fits(one: Scored) -> bool:
        name, vendors = one.claim.name, LIKELY_VENDORS.get(one.claim.name, ())[:1]
        if name == "cpu":
            return one.score >= POINTED or not has_gpu
        drives = (can_drive(name, device) and vendors in ((), (device.vendor,)) for device in devices)
        return name not in (*ENGINE_NAMES, SOME_PHONE, *PLACES) and (not devices or any(drives))

    names = (
        {"cpu"}
        if setup.settings.gpu_layers == 0
        and (not has_gpu or any(one.name == "gpu_layers" for one in scope.own))
        else best_of(list(filter(fits, scope.scored("backend"))))
    )
    is_sound = len(names) == 1 and (not logged or any(can_drive(min(names), device) for device in logged))
    return min(names) if is_sound else None


def device_candidates(
    scope: Scope, setup: Setup, logged: Sequence[Device], backend: str | None, known: UserCatalog
) -> list[Candidate]:
    if setup.origins.device in ("user", "directive", "machine") or len(logged) == 1:
        return []
    named = _that_did_the_work(
        _fitting_the_log(_named(scope, backend, known), setup, logged), scope, setup, backend
    )
    together = [one for one in named if BESIDE in one.name]  # the others are its parts
    distinct = list({(one.name, one.scored.place.role): one for one in named}.values())
    stands_for = {(one.name, one.scored.place.role): _stands_for(one, distinct) for one in distinct}
    engine = None if backend else _engine_named(scope)
    return pooled(
        [
            candidate_of(
                one.scored, stands_for[one.name, one.scored.place.role], _of_engine(one, engine, known)
            )
            for one in together or named
        ]
    )


def _engine_named(scope: Scope) -> str | None:
    pointed = (one.claim.name for one in scope.scored("backend") if one.score >= POINTED)
    return next((name for name in pointed if name in ENGINE_NAMES), None)


def _of_engine(one: _Named, engine: str | None, known: UserCatalog) -> str:
    """A label such as "On the GPU" picks that part of a phone's chip."""
    name = f"{one.name} {engine}"
    is_a_chip = one.devices and all(device.chip and device.kind == "cpu" for device in one.devices)
    return name if engine and is_a_chip and known.find_device(name).candidates else one.name


def means_a_card(scope: Scope, known: UserCatalog) -> bool:
    """Says whether the text names one, and never says that the CPU was to do the work."""
    cards = (one for one in _named(scope, None, known) if one.devices and not one.devices[0].shares_memory)
    return any(cards) and not speaks_of(scope, "cpu")


def host_of(scope: Scope, known: UserCatalog) -> Candidate | None:
    named = (one for one in _named(scope, None, known) if one.devices and one.devices[0].kind == "cpu")
    hosts = pooled([candidate_of(one.scored, _ids(one.devices), one.devices[0].name) for one in named])
    is_clear = all(one.score <= hosts[0].score - NEAR_TIE for one in hosts[1:])
    return hosts[0] if hosts and is_clear else None


def _named(scope: Scope, backend: str | None, known: UserCatalog) -> list[_Named]:
    """Those that the back end can drive."""
    named, own = [], {claim.name for claim in scope.own}
    for one in scope.scored("device"):
        devices = known.find_group(one.claim.name, backend).candidates
        is_apart = one.claim.name not in own or ELSEWHERE in own
        if PORTABLE in own and is_apart and devices and all(map(_is_for_desktops, devices)):
            continue
        is_unknown = not devices and not known.find_group(one.claim.name).candidates
        if devices or (is_unknown and (backend is None or one.claim.engine in (None, ENGINES.get(backend)))):
            named.append(_Named(one, devices))
    for vendor in LIKELY_VENDORS.get(backend or "", ()):
        if made := [one for one in named if not one.devices or one.devices[0].vendor == vendor]:
            return made
    return [] if backend in LIKELY_VENDORS else named


def _is_for_desktops(device: Device) -> bool:
    return is_card(device) and "laptop" not in device.name.lower()


def _fitting_the_log(named: list[_Named], setup: Setup, logged: Sequence[Device]) -> list[_Named]:
    """The text may narrow the log's own name, or stand in for one that tells only the maker or the back end."""
    if logged:
        return [one for one in named if one.devices and _ids(one.devices) < _ids(logged)]
    if setup.origins.device != "log" or not setup.device or setup.device.lower() in ENGINES:
        return named
    vendors = set() if any(map(str.isdigit, setup.device)) else take_apart(setup.device).vendors
    return [one for one in named if one.devices and (one.devices[0].vendor or "").lower() in vendors]


def _that_did_the_work(named: list[_Named], scope: Scope, setup: Setup, backend: str | None) -> list[_Named]:
    kinds = [_kind(one, scope, setup, backend) for one in named]
    # What is only brought up after the run does not put aside a device that was named before it.
    is_late = [one.scored.place.line > scope.line and one.scored.place.role == "sentence" for one in named]
    early = max((kind for kind, late in zip(kinds, is_late, strict=True) if not late), default=_Kind.HOST)
    kinds = [
        min(kind, early) if late and early > _Kind.HOST else kind
        for kind, late in zip(kinds, is_late, strict=True)
    ]
    highest = max([_Kind.CPU, *kinds])

    def labels_the_run(one: _Named) -> bool:
        """A label that names a CPU among GPUs' figures is not to be passed over."""
        score, is_a_label = one.scored.score, one.scored.place.role in ("own words", "label", "heading")
        is_alone = all(other is one or other.scored.score < score - NEAR_TIE for other in named)
        return is_a_label and is_alone and score >= POINTED and len(scope.run_lines) > 1

    pairs = zip(named, kinds, strict=True)
    return [one for one, kind in pairs if kind == highest or (kind >= _Kind.HOST and labels_the_run(one))]


def _kind(one: _Named, scope: Scope, setup: Setup, backend: str | None) -> _Kind:
    devices, engine = one.devices, one.scored.claim.engine
    is_exported = find_runtime(setup.runtime).runs_exports and backend != "cuda"
    is_phone = any("mobile" in device.traits for device in devices) or not (devices or engine)
    if speaks_of(scope, SOME_PHONE) or (is_phone and is_exported):
        return _Kind.PHONE if is_phone else _Kind.BUILD_MACHINE
    # A board with its own memory, such as a Raspberry Pi, is a computer of its own and no card's host.
    if devices and devices[0].kind == "cpu" and devices[0].memory_gb and one.scored.place.role == "own words":
        return _Kind.ACCELERATOR
    if all(device.kind == "cpu" for device in devices) if devices else engine == "cpu":
        return _Kind.HOST if backend is None and speaks_of(scope, SOME_GPU) else _Kind.CPU
    if devices and not devices[0].shares_memory:
        return _Kind.BUILD_MACHINE if is_exported and backend is None else _Kind.ACCELERATOR
    return (
        _Kind.INTEGRATED
        if devices and devices[0].kind == "gpu" and not devices[0].chip
        else _Kind.ACCELERATOR
    )


def _ids(devices: Iterable[Device]) -> set[str]:
    return {device.id for device in devices}


def _stands_for(one: _Named, named: Sequence[_Named]) -> set[Hashable]:
    def units(devices: Sequence[Device]) -> set[Hashable]:
        return {(device.id, device.memory_gb) for device in devices}

    if not one.devices or BESIDE in one.name:
        return {device_key(one.name)}
    exact = [units(other.devices) for other in named if other.devices and _says_more(other, one)]
    return units(one.devices).union(*exact, [one.name] * bool(exact))


def _says_more(other: _Named, one: _Named) -> bool:
    """A title may say M3, or RTX 3060, where the text goes on to say M3 Max, or 3060 12GB."""
    own, others = take_apart(one.name), take_apart(other.name)
    is_same_chip = (
        _ids(one.devices) & _ids(other.devices)
        or "".join(own.words).endswith("".join(others.words))
        or "".join(others.words).endswith("".join(own.words))
    )
    is_loose = one.scored.place.role in ("title", "sentence") and one.devices[0].vendor == "Apple"
    is_loose = is_loose and not own.memory_gb
    adds_variant = is_loose and (other.devices[0].chip or "").startswith(f"{one.devices[0].chip} ")
    return bool(adds_variant or (is_same_chip and others.memory_gb and not own.memory_gb))
