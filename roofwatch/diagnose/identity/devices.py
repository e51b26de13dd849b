"""The devices that a set-up's name may stand for."""

from dataclasses import dataclass, field
from itertools import takewhile

from estimator import Device, EstimateError
from estimator.catalog import Match
from estimator.catalog.device_groups import BESIDE, count_conflict
from estimator.catalog.device_words import device_key, without_count
from estimator.device import engine_of
from ingest.setups import Hardware, Probe, Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.gap import Gap


@dataclass(frozen=True)
class Devices:
    given: str | None = None
    match: Match[Device] = field(default_factory=Match)

    @property
    def others(self) -> tuple[Device, ...]:
        """Unlike GPUs beside it."""
        return self.match.others

    @property
    def candidates(self) -> tuple[Device, ...]:
        return self.match.candidates

    @property
    def name(self) -> str | None:
        """The catalog's name, or what the candidates' names share, or else as it was given, less its count."""
        given = without_count(self.given) if self.given and self.match.count else self.given
        if not self.candidates:
            return given
        first = self.match.found.name if self.match.found else _shared_name(self.candidates)
        return BESIDE.join([first, *(device.name for device in self.others)]) if first else given

    @property
    def gap(self) -> Gap | None:
        return None if self.candidates else Gap("device", self.match if self.match.reason else None)

    @property
    def open_choice(self) -> Gap | None:
        """It is there where the name fits several devices, or only a family: an answer narrows the prediction."""
        return Gap("device", self.match) if self.match.choices or self.from_family else None

    @property
    def from_family(self) -> bool:
        return bool(self.match.found and self.match.found.from_family)

    @property
    def caveat(self) -> str | None:
        choices = self.match.choices
        if not choices or self.match.conflict:
            return self.match.conflict
        if len({engine_of(device) for device in choices}) > 1:
            narrower = "the back end"
        elif len({device.gpu_cores for device in choices}) > 1:
            narrower = "the number of GPU cores"
        else:
            narrower = "the exact device"
        return (
            f"{self.match.reason} The expected speed is the first one's; the range and the ceiling cover all, "
            f"and only what is slow for every one is flagged. Give {narrower} to narrow them."
        )


def find_devices(setup: Setup, known: UserCatalog) -> Devices:
    if not setup.device:
        return Devices()
    hardware = setup.hardware
    if setup.device == hardware.cpu and (probed := probed_cpu(hardware, known)):
        return Devices(setup.device, Match(probed))
    match = known.find_group(
        setup.device, setup.backend, memory_gb=hardware.device_memory_gb, gpu_cores=hardware.gpu_cores
    )
    is_said_twice = setup.origins.device == setup.origins.device_count in ("directive", "user")
    if is_said_twice and (conflict := count_conflict(setup.device, match, setup.device_count)):
        match = Match(reason=conflict, count=match.count)
    return Devices(setup.device, match)


def probed_cpu(hardware: Hardware, known: UserCatalog) -> Device | None:
    """Gives the CPU as its log measured it, unless the user has a device of their own by that name."""
    if not (hardware.probe and hardware.cpu):
        return None
    if known.devices and known.find_device(hardware.cpu, "cpu").found in known.devices:
        return None
    try:
        return device_of_probe(f"probed-{device_key(hardware.cpu)}", hardware.cpu, hardware.probe)
    except EstimateError:  # a figure that no device can have
        return None


def device_of_probe(device_id: str, name: str, probe: Probe) -> Device:
    return Device(id=device_id, name=name, kind="cpu", measured=True, **probe.model_dump())


def with_named_count(setup: Setup, devices: Devices) -> Setup:
    """A count in the device's name has the name's origin, so a user's `2x` wins over a log's one card."""
    if setup.device_count and setup.origins.device == setup.origins.device_count:
        return setup
    return setup.with_identity(setup.origins.device or "guess", device_count=devices.match.count)


def is_of_another_machine(logged: Setup, devices: Devices, known: UserCatalog) -> bool:
    """Says whether the log's header is about another maker's device than the user says the run was on."""
    listed = find_devices(logged, known).candidates if logged.origins.device == "log" else ()
    vendors = {device.vendor for device in devices.candidates if device.kind != "cpu"}
    listed_vendors = {device.vendor for device in listed}
    return bool(vendors and listed and None not in vendors | listed_vendors and not vendors & listed_vendors)


def _shared_name(devices: tuple[Device, ...]) -> str | None:
    if len(chips := {device.chip for device in devices}) == 1 and None not in chips:
        return devices[0].chip
    columns = zip(*(device.name.split() for device in devices), strict=False)
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    return " ".join(shared) if any(map(str.isdigit, "".join(shared))) else None
