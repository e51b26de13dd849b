"""roofwatch calibrate."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from ingest.errors import UnusableInput
from ingest.files import write_whole
from roofwatch.cli import options, output
from roofwatch.present import document as doc

FIGURES = (
    *(doc.Column(title, "count") for title in ("Runs", "Devices")),
    *(
        doc.Column(title, "percent")
        for title in (
            "Median error",
            "In range",
            "Over ceiling",
            "False alarms",
            "Caught at 2x",
            "Caught at 3x",
        )
    ),
)

LOAD_COLUMNS = (
    doc.Column("Load on a server, one GPU left out"),
    *(doc.Column(title, "count") for title in ("Tests", "Set-ups", "GPUs")),
    *(doc.Column(title, "percent") for title in ("Median error", "In range")),
)


def calibrate(
    validate: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Do not refit: test the shipped fit on a CSV with the columns of measurements.csv.",
        ),
    ] = None,
    extra: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Fit to this CSV too, with the columns of measurements.csv. May repeat."),
    ] = None,
    write: Annotated[bool, Option("--write", help="Replace the shipped coefficients with this fit.")] = False,
    force: Annotated[
        bool, Option("--force", help="Write a fit to fewer runs than the shipped one had.")
    ] = False,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
) -> None:
    """Refit the expected speed to the published runs, and print its error on unseen devices and sources."""
    from estimator import server_steps as steps
    from estimator.calibration.coefficients import FILE, shipped
    from estimator.calibration.published import published_runs, read_runs
    from estimator.fitting import accuracy, refit
    from estimator.fitting.loads import refit_servers

    loads: list[dict[str, object]] = []
    by_source: list[accuracy.Outcome] = []
    if validate:
        runs = read_runs(validate)
        outcomes = refit.outcomes_of(runs, shipped())
        method = f"The shipped fit, on the {len(outcomes):,} of {len(runs):,} runs that the catalog knows."
    else:
        runs = published_runs() + tuple(
            run.model_copy(update={"group": accuracy.EXTRA + (run.group or "plain")})
            for path in extra or ()
            for run in read_runs(path)
        )
        if write and not force and len(runs) < shipped().runs:
            raise UnusableInput(
                f"The shipped fit is to {shipped().runs:,} runs, and this one would be to {len(runs):,}, which "
                "predicts CPUs worse. Give the other tables with --extra, or add --force."
            )
        calibration, outcomes, by_source = refit.refit(runs)
        method = (
            f"{len(calibration.factors):,} factors, fitted to the {len(outcomes):,} of {len(runs):,} runs that the "
            f"catalog knows. Cross-validated in {refit.FOLDS} folds by device: no run's own device was in its fit."
        )
        factors, by_load = refit_servers()
        loads = [{"load": load} | asdict(figures) for load, figures in by_load.items()]
        if write:
            write_whole(steps.FILE, json.dumps(factors, indent=1, ensure_ascii=False) + "\n")
            write_whole(FILE, calibration.as_json())
            output.complain(f"Wrote {FILE} and {steps.FILE}.")
    groups, sources = (
        [{"group": name} | asdict(figures) for name, figures in accuracy.accuracy_by_group(own).items()]
        for own in (outcomes, by_source)
    )
    rows = [
        dict(zip(("runtime", "backend", "phase"), key, strict=True)) | asdict(figures)
        for key, figures in accuracy.accuracy_table(outcomes).items()
    ]
    tables = [
        doc.Table(name, (*map(doc.Column, titles), *FIGURES), [list(row.values()) for row in table])
        for name, titles, table in (
            ("groups", ["Kind of set-up"], groups),
            ("sources", ["The same, its source left out"], sources),
            ("accuracy", ["Runtime", "Back end", "Phase"], rows),
        )
        if table
    ]
    if loads:
        tables.append(doc.Table("load-tests", LOAD_COLUMNS, [list(row.values()) for row in loads]))
    output.answer(
        lambda: doc.Document("Calibration", [doc.Text(method), *tables]),
        lambda: {"accuracy": rows, "groups": groups, "groups_by_source": sources, "load_tests": loads},
        as_json,
        as_markdown,
    )
