"""roofwatch tune"""

import time
from pathlib import Path
from typing import Annotated

import typer

from estimator.quant import CACHE_BITS
from estimator.serving.load import Request
from ingest.edits import Edit
from ingest.errors import UnusableInput
from roofwatch.api import users_catalog
from roofwatch.cli import options
from roofwatch.cli.measured_log import LogFile, MeasuredLog
from roofwatch.cli.output import UNUSABLE, answer, refuse_two_forms, tell
from roofwatch.collect.command_lines import model_file_at
from roofwatch.collect.computer import this_computer
from roofwatch.collect.probe import with_probe
from roofwatch.collect.recording import Recorder
from roofwatch.collect.tuning.build import find_build
from roofwatch.collect.tuning.planning import Job
from roofwatch.collect.tuning.tuner import tune_model
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.present.tuning import tuned_document, tuned_json

USUAL_CONTEXT_TOKENS = 4096
MOST_TOKENS = 2**24


def tune(
    model: Annotated[
        str, typer.Argument(metavar="MODEL.gguf", help="The model; of a split one, its first file.")
    ],
    minutes: Annotated[float, typer.Option(min=0.01, max=1440, help="The most time that it may take.")] = 10,
    prompt_tokens: Annotated[
        int, typer.Option(min=2, max=MOST_TOKENS, help="The length of your usual prompt.")
    ] = USUAL_LENGTHS[0],
    generated_tokens: Annotated[
        int, typer.Option(min=1, max=MOST_TOKENS, help="The length of your usual reply.")
    ] = USUAL_LENGTHS[1],
    depth: Annotated[
        int, typer.Option(min=0, max=MOST_TOKENS, help="Tokens in the context before that prompt.")
    ] = 0,
    context: Annotated[
        int | None,
        typer.Option(
            min=1, max=MOST_TOKENS, help="The context that must fit. Default: 4096, or the request."
        ),
    ] = None,
    cache_type: Annotated[
        str | None, typer.Option(help="Also try this lossy cache type, such as q8_0.")
    ] = None,
    llama_bench: Annotated[str, typer.Option(metavar="PATH", help="The build to tune.")] = "llama-bench",
    machine: options.Machine = None,
    label: options.Label = None,
    log_file: LogFile = None,
    server: options.ServerFlag = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    db: options.Db = None,
) -> None:
    """Find the fastest llama-server command for a model on this machine, by trials with llama-bench."""
    started = time.monotonic()
    refuse_two_forms(as_json, as_markdown)
    job = _job(Request(prompt_tokens, generated_tokens, depth), context, cache_type and cache_type.lower())
    if not Path(model).is_file():
        raise UnusableInput(f"There is no file {model}.")
    file, build, known = model_file_at(Path(model)), find_build(llama_bench), users_catalog(db)
    flags = {"machine": machine, "label": label}
    with MeasuredLog("tune", log_file, server, db, flags) as log:
        recorder = Recorder(log.stream, with_probe(this_computer(), known, tell), Edit.typed(**flags))
        tell(f"Tuning {file.file} for up to {minutes:g} min. Ctrl-C gives the best so far.")
        tuned = tune_model(model, job, build, recorder, known, (started, started + 60 * minutes), tell)
        log.save_copy()
        stored = log.store()
        answer(lambda: tuned_document(tuned), lambda: tuned_json(tuned) | stored, as_json, as_markdown)
    if log.has_failed:
        raise typer.Exit(UNUSABLE)


def _job(request: Request, context_tokens: int | None, cache_type: str | None) -> Job:
    needed = round(sum(request))
    if context_tokens and context_tokens < needed:
        raise UnusableInput(
            f"--context is {context_tokens:,}, and the request alone takes {needed:,} tokens."
        )
    if cache_type and cache_type not in CACHE_BITS:
        raise UnusableInput(f"--cache-type cannot be {cache_type!r}. It is one of {', '.join(CACHE_BITS)}.")
    return Job(request, context_tokens or max(needed, USUAL_CONTEXT_TOKENS), cache_type)
