"""roofwatch parse"""

from pathlib import Path
from typing import Annotated, Any

import typer

from ingest.errors import NoMeasurement, UnusableInput
from ingest.parsing import parse as parse_log
from ingest.records import MEASUREMENT_KINDS, LogWarning
from ingest.sources import readable
from roofwatch.cli import options
from roofwatch.cli.inputs import sources_at
from roofwatch.cli.output import UNUSABLE, complain, print_json, show
from roofwatch.present.intake import warning_blocks
from roofwatch.present.records import record_json, record_table


def parse(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A log or an archive; - is standard input.")],
    time_unit: options.Unit = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show the figures and names read from a log, without judging them. Stores nothing."""
    records: dict[str, list[Any]] = {kind.name: [] for kind in MEASUREMENT_KINDS} | {"warnings": []}
    warnings: list[LogWarning] = []
    for source in sources_at([path]):
        try:
            stream = readable(source).stream
            is_empty = not stream.peek(1)
            log = parse_log(stream, source.name, time_unit)
            for kind in MEASUREMENT_KINDS:
                records[kind.name] += [record_json(source.name, one) for one in getattr(log, kind.name)]
            records["warnings"] += [{"log": source.name, **warning.model_dump()} for warning in log.warnings]
            warnings += log.warnings
            if not any(getattr(log, kind.name) for kind in MEASUREMENT_KINDS):
                raise NoMeasurement(is_empty, bool(log.warnings))
        except UnusableInput as error:
            complain(f"{source.name}: {error}")
    if as_json:
        print_json(records)
    else:
        show(
            *(block for kind in MEASUREMENT_KINDS for block in record_table(kind, records[kind.name])),
            *warning_blocks(warnings, most=None),
        )
    if not any(records[kind.name] for kind in MEASUREMENT_KINDS):
        raise typer.Exit(UNUSABLE)
