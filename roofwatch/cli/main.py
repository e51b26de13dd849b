"""The roofwatch command. Exit status: 0 done, 1 a gate tripped, 2 any failure."""

import gc
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from roofwatch.cli.output import UNUSABLE, complain, note_cause, one_document

# By job, each command and the module of `roofwatch.cli` that has a function of that name.
# Only the module that is asked for is imported, which keeps start-up short.
JOBS = {
    "Check a log": {"check": "check", "parse": "parse", "serve": "serve"},
    "Take a measurement": {"run": "run", "tune": "tune", "watch": "watch"},
    "Find regressions, and share them": {
        "ingest": "ingest",
        "compare": "compare",
        "bisect": "bisect",
        "changes": "changes",
        "triage": "changes",
        "site": "site",
        "report": "report",
    },
    "Plan, with no log": {"estimate": "estimate", "plan": "plan"},
    "Teach it your machines and models": {
        "devices": "catalog",
        "models": "catalog",
        "probe": "catalog",
        "alias": "edit",
        "healthy": "healthy",
        "calibrate": "calibrate",
    },
    "Look after the store": {
        "logs": "logs",
        "edit": "edit",
        "delete": "logs",
        "sql": "sql",
        "export": "upkeep",
        "backup": "upkeep",
        "reparse": "upkeep",
    },
}
COMMANDS = {name: module for job in JOBS.values() for name, module in job.items()}
_BLAS_SPIN = "OPENBLAS_THREAD_TIMEOUT"


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]
                )

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (typer.Abort, EOFError, BrokenPipeError) as error:
            # Typer would exit with 1, which is a gate's.
            raise InterruptedError("Stopped before the work was done.") from error
        except Exception as error:
            if usage := getattr(error, "format_message", None):  # a wrong call, which Typer prints
                note_cause(usage())
            raise


def application(arguments: Sequence[str]) -> typer.Typer:
    """Makes it with the command that the arguments ask for, or else with all."""
    app = typer.Typer(
        cls=_Commands,
        callback=_roofwatch,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS.keys() & arguments[:1] or COMMANDS:
        app.command(name)(getattr(import_module(f"roofwatch.cli.{COMMANDS[name]}"), name))
    return app


def main() -> None:
    # Imports and parsers make few cycles, and looking for them often costs up to a quarter of the time.
    gc.set_threshold(200_000)
    _load_numpy()
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()  # nor need they be looked for at exit


def _load_numpy() -> None:
    """OpenBLAS's idle threads would each spin for 0.1 s. The setting is removed again, so that no child has it."""
    if _BLAS_SPIN not in os.environ:
        os.environ[_BLAS_SPIN] = "16"  # 2**16 cycles
        import_module("numpy")
        del os.environ[_BLAS_SPIN]


def run(arguments: list[str]) -> None:
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments  # the rest is a command
    with one_document("--json" in own):
        _run(arguments)


def _run(arguments: list[str]) -> None:
    try:
        application(arguments)(arguments, prog_name="roofwatch")
    except Exception as error:
        from roofwatch.errors import USER_ERRORS

        if isinstance(error, (*USER_ERRORS, OSError)):
            complain(str(error))
        else:
            complain(
                f"{traceback.format_exc()}This is a bug in Roofwatch. Please report it with the lines above."
            )
        sys.exit(UNUSABLE)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"roofwatch {version('roofwatch')}")
        raise typer.Exit


def _roofwatch(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Puts LLM inference logs beside their roofline, and says why a run is slow."""
