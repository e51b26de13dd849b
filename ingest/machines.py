"""What `run` and `watch` write into a log about the machine and the program, and what that says of a set-up."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import AwareDatetime, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from estimator.vocabulary.backends import BACKEND_VENDORS, ENGINES
from estimator.vocabulary.shape import Shape
from ingest.edits import Edit, Name
from ingest.setups import Frozen, Probe, Setup
from ingest.yearless import with_year

# How its lines start. The first two go on in JSON, and the others in words.
MACHINE, COMMAND, SAW, END = (f"# roofwatch {word}: " for word in ("machine", "command", "saw", "end"))
# A watched source is stored in parts, and each starts with PART. WATCH goes on in JSON. The lines after TIME were
# written at that time, and those after BEFORE at any time until then.
PART, WATCH, TIME, BEFORE = (f"# roofwatch {word}: " for word in ("part", "watch", "time", "before"))
SUCCEEDED = "the command succeeded"
CLOCK_SLACK = timedelta(minutes=1)
SAME_SIZE_WITHIN = 0.02


class Gpu(Frozen):
    name: Name
    vendor: Name
    memory_gb: PositiveFloat | None = None


class Machine(Frozen):
    name: Name
    chip: Name | None = None  # of a phone, a Mac or a board: the back end says which of its engines worked
    cpu: Name | None = None
    instructions: tuple[str, ...] | None = None  # as llama.cpp names them
    cores: PositiveInt | None = None  # physical ones that may be used
    logical_cpus: PositiveInt | None = None
    usable_cpus: PositiveInt | None = None  # of the logical ones
    memory_gb: PositiveFloat | None = None  # that may be used
    gpu_cores: PositiveInt | None = None
    gpus: tuple[Gpu, ...] = ()
    has_unread_accelerator: bool = False  # or may have: nothing shows whether such a one worked
    probe: Probe | None = None


class ModelFile(Frozen):
    """What a GGUF's header says, or a server of its model."""

    file: Name  # without its folder
    model: Name
    quant: Name | None = None
    params_b: PositiveFloat | None = None
    weight_bytes: PositiveInt | None = None
    architecture: Shape | None = None

    def may_be_of(self, setup: Setup) -> bool:
        """A table of several files names none, and tells them apart by size and format."""
        if setup.model_file:
            return setup.model_file == self.file
        sizes = ((setup.params_b, self.params_b), (setup.weight_bytes, self.weight_bytes))
        return all(
            math.isclose(printed, own, rel_tol=SAME_SIZE_WITHIN) for printed, own in sizes if printed and own
        )

    def describe(self, setup: Setup) -> Setup:
        """What the runtime printed of the same file stays."""
        facts = {name: getattr(self, name) for name in ("params_b", "weight_bytes", "architecture")}
        open_facts = {name: fact for name, fact in facts.items() if getattr(setup, name) is None}
        has_header = setup.architecture is not None
        return setup.model_copy(update=open_facts | {"model_file": self.file}).with_identity(
            "machine",
            model=None if has_header else self.model,
            quant=None if setup.origins.quant == "log" else self.quant,
        )


class Context(Frozen):
    """What is known of a program besides its output."""

    given: Edit = Edit()  # by the user's flags
    models: tuple[ModelFile, ...] = ()
    build_instructions: tuple[str, ...] | None = None  # that its llama.cpp was built for
    gpus_used: tuple[int, ...] = ()  # places among the machine's
    is_remote: bool = False  # another machine did the work


class Watch(Context):
    source: Name
    build: Name | None = None


class Arrival(NamedTuple):
    """When lines were read, in the machine's own zone."""

    at: datetime
    is_live: bool  # or else they may be much older

    def time_of(self, printed: datetime | None) -> datetime | None:
        """A logger's time has often no zone, and then seems hours off."""
        if printed:
            printed = with_year(printed, printed, self.at.astimezone(UTC))
        if self.is_live:
            return printed if printed and abs(printed - self.at) <= CLOCK_SLACK else self.at
        is_ahead = printed and printed > self.at + CLOCK_SLACK
        return printed - (self.at.utcoffset() or timedelta()) if printed and is_ahead else printed


class Command(Context):
    """One execution. Its line stands before its output."""

    at: AwareDatetime
    seconds: Annotated[NonNegativeFloat, Field(lt=1e9)]
    commit: Name | None = None
    committed_at: AwareDatetime | None = None

    def time_of(self, printed: datetime | None) -> datetime:
        """A time outside the command's own is from a wrong clock, as a phone's often is."""
        latest = self.at + timedelta(seconds=self.seconds) + CLOCK_SLACK
        return printed if printed and self.at - CLOCK_SLACK <= printed <= latest else self.at


def with_model_file(setup: Setup, files: Sequence[ModelFile]) -> Setup:
    fitting = [file for file in files if file.may_be_of(setup)]
    return fitting[0].describe(setup) if len(fitting) == 1 else setup


def on_machine(setup: Setup, machine: Machine, context: Context) -> Setup:
    """The output says which engine worked, where it can. The machine names that engine."""
    is_limited = machine.usable_cpus and machine.usable_cpus != machine.logical_cpus
    hardware: dict[str, Any] = {
        "cpu": machine.cpu,
        "logical_cpus": machine.logical_cpus,
        "cpu_limit": machine.usable_cpus if is_limited else None,
        "cpu_instructions": machine.instructions,
        "cpu_features": setup.hardware.cpu_features or context.build_instructions,
        "gpu_cores": machine.gpu_cores,
        "installed_gpus": tuple(gpu.name for gpu in machine.gpus),
        "probe": machine.probe,
    }
    setup = _with_hardware(setup, **hardware).with_identity("machine", machine=machine.name)
    if machine.chip and (not machine.gpus or setup.backend == "cpu"):
        return setup.with_identity("machine", device=machine.chip)
    used = [gpu for place, gpu in enumerate(machine.gpus) if place in context.gpus_used]
    engine = ENGINES.get(setup.backend or "")
    if engine == "cpu":
        return setup.with_identity("machine", device=machine.cpu)
    if setup.device and setup.origins.device != "guess":
        return setup
    if engine == "gpu" or (used and not setup.backend):
        able = [
            gpu
            for gpu in used or machine.gpus
            if BACKEND_VENDORS.get(setup.backend or "") in (None, gpu.vendor)
        ]
        return _on_gpus(setup, able) if used or len(able) == 1 else setup
    if setup.backend:
        return setup
    if machine.has_unread_accelerator:
        return setup if setup.device else setup.with_guess("device", machine.cpu, "the machine's CPU")
    return setup.with_identity("machine", device=machine.cpu)


def _on_gpus(setup: Setup, gpus: Sequence[Gpu]) -> Setup:
    names = [gpu.name for gpu in gpus]
    if len(set(names)) != 1:
        return setup.with_identity("machine", device=" + ".join(names) or None)
    setup = _with_hardware(setup, device_memory_gb=gpus[0].memory_gb)
    return setup.with_identity("machine", device=names[0], device_count=setup.device_count or len(gpus))


def _with_hardware(setup: Setup, **facts: Any) -> Setup:
    stated = {name: fact for name, fact in facts.items() if fact is not None}
    return setup.model_copy(update={"hardware": setup.hardware.model_copy(update=stated)})
