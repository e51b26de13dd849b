"""Arguments and flags that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ingest.files import default_path
from ingest.records import TimeUnit
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE

if TYPE_CHECKING:
    from ingest.store.database import Store

Paths = Annotated[
    list[Path], Argument(metavar="PATH...", help="Files, folders or archives; - is standard input.")
]
Db = Annotated[Path | None, Option("--db", help="The store. Default: $ROOFWATCH_DB, else your data folder.")]
JsonFlag = Annotated[bool, Option("--json", help="Print one JSON document.")]
Markdown = Annotated[bool, Option("--markdown", help="Print Markdown, for a pull request or a bug report.")]
HtmlFile = Annotated[
    Path | None, Option("--output", "-o", dir_okay=False, help="Also write a self-contained HTML report.")
]
Explain = Annotated[bool, Option("--explain", help="Also print every speed, finding and its evidence.")]
FailOn = Annotated[
    Literal["warning", "critical"] | None,
    Option(
        "--fail-on",
        case_sensitive=False,
        help="Exit with 1 on a finding this severe or worse, and else with 2 unless all could be judged.",
    ),
]
ServerFlag = Annotated[
    str | None, Option("--server", metavar="URL", help="Push to this dashboard, with $ROOFWATCH_TOKEN.")
]

ModelFlag = Annotated[
    str | None, Option("--model", help="A name, or a config.json, params.json, GGUF or llama.cpp header.")
]
QuantFlag = Annotated[
    str | None, Option("--quant", help="The weights' format, such as Q4_K_M, F16 or 16a4w.")
]
DeviceFlag = Annotated[str | None, Option("--device", help="An id, name or alias; see `roofwatch devices`.")]
DeviceCount = Annotated[int | None, Option("--device-count", help="How many devices shared the model.")]
Backend = Annotated[str | None, Option("--backend", help="Such as cpu, cuda, rocm, metal, vulkan or qnn.")]
RuntimeFlag = Annotated[str | None, Option("--runtime", help="Such as llama.cpp, executorch or ollama.")]

Label = Annotated[str | None, Option("--label", help="Any name to compare and filter by.")]
Commit = Annotated[
    str | None, Option("--commit", help="The commit that was measured, such as a hash or HEAD~1.")
]
Repo = Annotated[
    Path | None,
    Option("--repo", help="The git repository that was measured. Default: the one that you are in."),
]
At = Annotated[str | None, Option("--at", help="When it ran, such as 2026-05-01T14:30 (UTC unless it says).")]
SinceFlag = Annotated[str | None, Option("--since", help="Only runs from this day on (UTC).")]
Unit = Annotated[TimeUnit | None, Option("--time-unit", help="For kernel tables that print no unit.")]

MinChange = Annotated[str, Option(metavar="PERCENT", help="The smallest change that matters.")]
USUAL_MIN_CHANGE = f"{DEFAULT_MIN_CHANGE:.0%}"
Metrics = Annotated[
    list[str] | None,
    Option(
        "--metric",
        help="Only this metric, such as decode; may be repeated. load and memory fail a gate only if named.",
    ),
]

Machine = Annotated[str | None, Option("--machine", help="The physical unit, such as lab-phone-3.")]
Host = Annotated[str | None, Option("--host", help="The CPU beside a GPU.")]
HostMemory = Annotated[
    str | None, Option("--host-memory", help="The system's memory, such as 'DDR5-6000 x2'.")
]


@dataclass(frozen=True)
class IdentityFlags:
    model: ModelFlag = None
    quant: QuantFlag = None
    device: DeviceFlag = None
    device_count: DeviceCount = None
    backend: Backend = None
    runtime: RuntimeFlag = None
    machine: Machine = None
    host: Host = None
    host_memory: HostMemory = None


@dataclass(frozen=True)
class FilterFlags:
    model: ModelFlag = None
    quant: QuantFlag = None
    device: DeviceFlag = None
    machine: Machine = None
    backend: Backend = None
    runtime: RuntimeFlag = None
    label: Label = None
    since: SinceFlag = None


@dataclass(frozen=True)
class RefFlags:
    """How commits are measured."""

    build: Annotated[
        str | None, Option(help="A shell command that builds a commit. It runs once in each worktree.")
    ] = None
    runs: Annotated[
        int | None,
        Option(min=4, max=10_000, help="The most runs in all. Default: 60 to compare, 120 to bisect."),
    ] = None
    minutes: Annotated[float, Option(min=0.01, help="The most time for the runs, without the builds.")] = 60
    timeout: Annotated[float | None, Option(min=0.1, help="Stop a run after so many seconds.")] = None
    label: Label = None
    server: ServerFlag = None


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of flags, so each field of a parameter that is a dataclass becomes a flag."""
    parameters = signature(command).parameters.values()
    groups = {one.name: one.annotation for one in parameters if is_dataclass(one.annotation)}
    flat = [
        flag.replace(kind=Parameter.KEYWORD_ONLY)
        for one in parameters
        for flag in (signature(one.annotation).parameters.values() if one.name in groups else [one])
    ]

    @wraps(command)
    def gather(**flags: Any) -> None:
        gathered = {
            name: group(**{field: flags.pop(field) for field in signature(group).parameters})  # type: ignore[operator,arg-type]
            for name, group in groups.items()
        }
        command(**flags, **gathered)

    gather.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return gather


def store_at(db: Path | None, memory_limit: str | None = None) -> "Store":
    """It is made on first use. DuckDB is imported only here, as a check needs none."""
    from ingest.store.database import Store

    return Store(db or default_path(), memory_limit)


def existing_store(db: Path | None, catch_up: bool = True) -> "Store":
    from roofwatch.lab import opening

    return opening.existing_store(db or default_path(), catch_up)
