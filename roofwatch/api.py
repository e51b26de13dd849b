"""The library's calls. The commands are these, with flags for arguments.

DuckDB is imported only by the calls that need a store.
"""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, get_args

from estimator import Device, Estimate, Model
from ingest.errors import UnusableInput
from ingest.files import default_path
from ingest.loading import Correction, load_logs, records_of
from ingest.records import TimeUnit
from ingest.sources import (
    PASTED,
    PIPED,
    STANDARD_INPUT,
    Source,
    Unpacker,
    Unreadable,
    files_under,
    sources_in,
)
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.diagnosis import diagnose
from roofwatch.diagnose.serving.targets import Target
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.given import model_or_name, with_identity
from roofwatch.present.report import Report
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE

if TYPE_CHECKING:
    from roofwatch.lab.cache.workspace import Workspace
    from roofwatch.lab.comparing.groups import SideInput
    from roofwatch.lab.regressions.timeline import Order
    from roofwatch.present.lab_reports import ComparisonReport, HistoryReport

OneInput = str | bytes | PathLike[str] | IO[bytes] | IO[str] | Source | Unreadable
Input = OneInput | Iterable[OneInput]
StorePath = str | PathLike[str] | None

_FILE_NAME = re.compile(r"[^\n]{1,300}\.[A-Za-z]{2,5}")


@dataclass(frozen=True)
class Stored:
    """A side of a comparison that is in the store: a label, commit or build. `label:X` and the like say which."""

    name: str
    commit: str | None = None  # what the name means in git, should nothing be stored under it


def check(
    source: Input,
    *,
    time_unit: TimeUnit | None = None,
    prompt_tokens: int = USUAL_LENGTHS[0],
    generated_tokens: int = USUAL_LENGTHS[1],
    max_ttft_ms: float | None = None,
    max_tpot_ms: float | None = None,
    db: StorePath = None,
    **identity: Any,
) -> Report:
    """Says whether logs are slow, and why. It stores nothing.

    A string is the text itself. A `Path` to a file, folder or archive is read, and so is a stream or a list of any
    of these. `identity` says what ran, as in `model="Llama-3-8B", quant="Q4_K_M", device="RTX 4090"`.
    """
    _refuse_unknown(time_unit)
    for name, figure in {
        "prompt_tokens": prompt_tokens,
        "generated_tokens": generated_tokens,
        "max_ttft_ms": max_ttft_ms,
        "max_tpot_ms": max_tpot_ms,
    }.items():
        if figure is not None and not figure >= 1:
            raise UnusableInput(f"{name} cannot be {figure!r}. It is 1 or more.")
    report = check_sources(
        _sources(source),
        identity,
        time_unit,
        (prompt_tokens, generated_tokens),
        Target(max_ttft_ms, max_tpot_ms),
        db,
    )
    if not report.diagnosis.measured.logs:
        _refuse_file_name(source)
        if unread := [one for one in report.skipped if one.cause != "no measurement"]:
            raise UnusableInput("\n".join(f"{one.name}: {one.reason}" for one in unread))
    return report


def check_sources(
    sources: Iterable[Source | Unreadable],
    identity: Mapping[str, Any],
    time_unit: TimeUnit | None,
    lengths: tuple[int, int],
    target: Target,
    db: StorePath,
) -> Report:
    """It reports a source that cannot be read as skipped, even if that was the only one."""
    overrides, known = with_identity(users_catalog(db), identity)
    logs, intake = load_logs(sources, time_unit)
    records = records_of(logs, [Correction(None, overrides)])
    return Report(diagnose(records, known, target, intake.skipped), intake, lengths)


def compare(
    base: Input | Stored,
    new: Input | Stored,
    *,
    across: str | None = None,
    min_change: float = DEFAULT_MIN_CHANGE,
    metrics: Sequence[str] = (),
    time_unit: TimeUnit | None = None,
    db: StorePath = None,
    **identity: Any,
) -> "ComparisonReport":
    """Says what got faster or slower between two sides. It stores nothing.

    A side is given as to `check`, or as `Stored(name)`. `min_change` is a share, such as 0.05. `identity` describes
    a side that is read; where both are stored, it narrows both.
    """
    from roofwatch.lab.addresses import page_address
    from roofwatch.lab.comparing import comparison
    from roofwatch.lab.comparing.matching import Across
    from roofwatch.lab.comparing.sources import read_source, stored_source
    from roofwatch.lab.metrics import metrics_named
    from roofwatch.present.lab_reports import ComparisonReport
    from roofwatch.present.regressions.comparison import link_parameters

    _refuse_unknown(time_unit)
    if not 0 <= min_change < 1:
        raise UnusableInput(f"min_change cannot be {min_change!r}. Give it as a share, such as 0.05.")
    differing = Across.typed(across) if across else None
    chosen = metrics_named([metrics] if isinstance(metrics, str) else metrics)
    stored = cache(lambda: _workspace(db) if _has_store(db) else None)
    are_both_stored = isinstance(base, Stored) and isinstance(new, Stored)

    def side(source: Input | Stored, name: str, other: "SideInput | None" = None) -> "SideInput":
        if isinstance(source, Stored):
            return stored_source(
                stored(), source.name, identity if are_both_stored else {}, source.commit, other
            )
        try:
            return read_source(name, _sources(source), *with_identity(users_catalog(db), identity), time_unit)
        except UnusableInput:
            _refuse_file_name(source)
            raise

    base_name, new_name = _side_names(base, new)
    # A merge base is that of the new side, so there the new one is found first.
    after = side(new, new_name) if are_both_stored else None
    before = side(base, base_name, after)
    after = before if _is_same(base, new) else after or side(new, new_name)
    result = comparison.compare(before, after, stored, differing, min_change, chosen)
    if result.across_to_try:
        result.warnings[0] += f" Write `--across {result.across_to_try}`."
    return ComparisonReport(
        result, page_address("compare", link_parameters(result, differing)) if are_both_stored else None
    )


def history(
    *, by: "Order" = "commit", metrics: Sequence[str] = (), db: StorePath = None, **filters: Any
) -> "HistoryReport":
    """Lists the steps and alerts in the stored history. `filters` narrow it, as in `device="RTX 4090"`."""
    from roofwatch.lab.metrics import metrics_named
    from roofwatch.lab.queries.filter_flags import selection_of
    from roofwatch.lab.regressions.history import history_of
    from roofwatch.lab.regressions.timeline import ORDERS, Timeline
    from roofwatch.present.lab_reports import HistoryReport

    if by not in ORDERS:
        raise UnusableInput(f"by cannot be {by!r}. It is one of {', '.join(ORDERS)}.")
    chosen, workspace = metrics_named([metrics] if isinstance(metrics, str) else metrics), _workspace(db)
    return HistoryReport(
        history_of(Timeline(workspace, selection_of(workspace, **filters), by), metrics=chosen)
    )


def estimate(
    model: str | PathLike[str] | Model,
    quant: str | None,
    device: str | Device,
    *,
    db: StorePath = None,
    **settings: Any,
) -> Estimate:
    """It is `estimator.estimate`, and also knows the user's own devices, models, aliases and healthy runs."""
    from roofwatch.planning.estimating import estimate_named

    known = users_catalog(db)
    if isinstance(device, Device):
        known, device = replace(known, devices=(*known.devices, device)), device.id
    if settings.get("draft"):
        settings["draft"] = model_or_name(settings["draft"])
    return estimate_named(known, model_or_name(model), quant, device, **settings)


def users_catalog(db: StorePath) -> UserCatalog:
    if not _has_store(db):
        return UserCatalog()
    from ingest.store.database import Store
    from roofwatch.lab.user_data.user_catalog import stored_catalog

    return stored_catalog(Store(_path(db)))


def _refuse_unknown(time_unit: str | None) -> None:
    if time_unit not in (None, *get_args(TimeUnit)):
        raise UnusableInput(
            f"time_unit cannot be {time_unit!r}. It is one of {', '.join(get_args(TimeUnit))}."
        )


def _refuse_file_name(source: object) -> None:
    if isinstance(source, str) and _FILE_NAME.fullmatch(source):
        raise UnusableInput(f"A string is read as the log's text. To read a file, pass Path({source!r}).")


def _path(db: StorePath) -> Path:
    return Path(db or default_path()).expanduser()


def _has_store(db: StorePath) -> bool:
    return _path(db).exists() and _path(db).stat().st_size > 0


def _workspace(db: StorePath) -> "Workspace":
    from roofwatch.lab.cache.workspace import Workspace
    from roofwatch.lab.opening import existing_store

    return Workspace.of(existing_store(_path(db)))


def _sources(source: Input) -> Iterator[Source | Unreadable]:
    if isinstance(source, Source | Unreadable):
        yield source
    elif isinstance(source, str | bytes):
        content = source.encode(errors="replace") if isinstance(source, str) else source
        yield from Unpacker().sources(PASTED, io.BytesIO(content))
    elif isinstance(source, PathLike):
        for name, path in files_under([Path(source)]):
            yield from sources_in(name, path)
    elif hasattr(source, "read"):
        own_name, stream = getattr(source, "name", None), getattr(source, "buffer", source)
        if isinstance(stream, io.TextIOBase):
            stream = io.BytesIO(stream.read().encode(errors="replace"))
        yield from Unpacker().sources(Path(own_name).name if isinstance(own_name, str) else PIPED, stream)  # type: ignore[arg-type]
    else:
        for one in source:
            yield from _sources(one)


def _side_names(*sides: Input | Stored) -> tuple[str, str]:
    """A file goes by its name, unless the other side's is the same."""
    paths = [Path(side) if isinstance(side, PathLike) else None for side in sides]
    base, new = (
        usual if path is None else PIPED if path == STANDARD_INPUT else path.resolve().name
        for path, usual in zip(paths, ("base", "new"), strict=True)
    )
    return (str(paths[0]), str(paths[1])) if base == new and paths[0] != paths[1] else (base, new)


def _is_same(one: object, other: object) -> bool:
    """A stream can be read only once."""
    return one is other or (isinstance(one, PathLike) and one == other)
