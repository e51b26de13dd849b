"""roofwatch run"""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ingest.machines import Machine
from roofwatch.api import check_sources, users_catalog
from roofwatch.cli import options
from roofwatch.cli.check import answer_with, exit_by
from roofwatch.cli.commits import lasting_name
from roofwatch.cli.inputs import sources_at
from roofwatch.cli.measured_log import LogFile, MeasuredLog
from roofwatch.cli.output import UNUSABLE, complain, refuse_two_forms, tell
from roofwatch.collect import command_lines
from roofwatch.collect.computer import this_computer
from roofwatch.collect.git import Repository
from roofwatch.collect.phone import Phone
from roofwatch.collect.probe import with_probe
from roofwatch.collect.programs import Interruption, Supervision, find_program
from roofwatch.collect.recording import Recorder
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.serving.targets import Target
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.given import with_identity

MOST_REPEATS = 1000


@options.with_flag_groups
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The benchmark, after --.")],
    *,
    identity: options.IdentityFlags,
    repeat: Annotated[int, typer.Option(min=1, max=MOST_REPEATS, help="How many times to run it.")] = 1,
    adb: Annotated[
        bool, typer.Option("--adb", help="Run it on an Android phone, in /data/local/tmp.")
    ] = False,
    serial: Annotated[str | None, typer.Option(help="Which phone, as `adb devices` lists it.")] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0.1, help="Stop a repeat after so many seconds.")
    ] = None,
    label: options.Label = None,
    commit: options.Commit = None,
    time_unit: options.Unit = None,
    fail_on: options.FailOn = None,
    log_file: LogFile = None,
    server: options.ServerFlag = None,
    repo: options.Repo = None,
    explain: options.Explain = False,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """Run a benchmark here or on a phone, then judge and store it. It finds the device and the model by itself."""
    refuse_two_forms(as_json, as_markdown)
    repository = Repository.given(repo)
    phone = Phone(serial or os.environ.get("ANDROID_SERIAL")) if adb or serial else None
    flags = vars(identity) | {"label": label, "commit": lasting_name(commit, repository)}
    model_paths = models_described(flags, command, bool(phone or server))
    known = users_catalog(db)
    given, _ = with_identity(known, flags)
    echo = (sys.stderr if as_json or as_markdown else sys.stdout).buffer
    with MeasuredLog(command_lines.program_name(command), log_file, server, db, flags, repository) as log:
        if not phone:
            find_program(command[0])  # before the probe takes its seconds
        machine = phone.describe(known) if phone else machine_for(command, known, identity.device)
        recorder = Recorder(log.stream, machine, given, repository, phone, model_paths)
        with Interruption.deferred():
            failure = recorder.repeat(command, repeat, Supervision(echo, tell, timeout))
        log.save_copy()
        report = check_sources(
            sources_at([log.path]), flags, time_unit, USUAL_LENGTHS, Target(None, None), db
        )
        stored = log.store(time_unit) if report.intake.read else {"read": []}
        if report.intake.read or report.findings or not failure:
            answer_with(report, as_json, as_markdown, html_file, explain, stored)
        if failure:
            complain(f"The command {failure}." + " What it had measured is kept." * log.is_stored)
        elif not report.intake.read:
            complain("The command printed no speed that can be read, so nothing was stored.")
    if failure or log.has_failed:
        raise typer.Exit(UNUSABLE)
    exit_by(report, fail_on)


def models_described(flags: dict[str, Any], command: list[str], is_elsewhere: bool) -> list[Path]:
    """Takes a GGUF that --model names out of the flags. The log describes it, so a server needs no copy."""
    model = flags["model"]
    if not (model or is_elsewhere):
        flags["model"] = command_lines.checkpoint_config(command)
    return [Path(flags.pop("model"))] if command_lines.is_gguf(model or "") else []


def machine_for(command: list[str], known: UserCatalog, device: str | None) -> Machine:
    machine = this_computer()
    return machine if device or command_lines.is_remote(command) else with_probe(machine, known, tell)
