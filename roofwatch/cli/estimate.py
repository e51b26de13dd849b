"""roofwatch estimate."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Option

from estimator.vocabulary.settings import PREDICTED_SETTINGS, Settings
from roofwatch.api import users_catalog
from roofwatch.cli import options, output
from roofwatch.given import model_or_name
from roofwatch.planning.estimating import estimate_named
from roofwatch.present.document import Text
from roofwatch.present.planning.estimates import brief_blocks, estimates_document
from roofwatch.present.planning.estimates_data import estimates_data


def _with_setting_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads the signature, so `**settings` gives way to a flag for each setting that the estimator uses."""
    flags: dict[str, Any] = {
        name: Annotated[Settings.model_fields[name].annotation, Option(help=setting.help)]
        for name, setting in PREDICTED_SETTINGS.items()
    }
    *own, _ = signature(command).parameters.values()
    added = (Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=flags[name]) for name in flags)
    command.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
    command.__annotations__ |= flags
    return command


@_with_setting_flags
def estimate(
    model: Annotated[str, Option(help="A name, or a config.json, params.json, GGUF or llama.cpp header.")],
    device: Annotated[list[str], Option(help="A name, or 'A + B' for mixed GPUs. Repeat it to compare.")],
    quant: options.QuantFlag = None,
    device_count: options.DeviceCount = None,
    backend: options.Backend = None,
    runtime: options.RuntimeFlag = None,
    prompt_tokens: Annotated[int, Option(help="Tokens in each sequence.")] = 512,
    generated_tokens: Annotated[int, Option(help="Tokens in each sequence.")] = 128,
    depth: Annotated[int, Option(help="Tokens already cached before the prompt.")] = 0,
    sequences: Annotated[int, Option(help="How many run in one batch.")] = 1,
    concurrency: Annotated[int | None, Option(help="Predict a server with this many clients.")] = None,
    kv_cache: Annotated[bool, Option(help="Without it: one pass, with logits for every token.")] = True,
    cache_type: Annotated[str | None, Option(help="The KV cache's type, such as f16, q8_0 or fp8.")] = None,
    host: Annotated[str | None, Option(help="The CPU that runs what is not offloaded.")] = None,
    host_memory: options.HostMemory = None,
    machine: Annotated[
        str | None, Option(help="Base the expected speed on this machine's runs marked as healthy.")
    ] = None,
    draft: Annotated[
        str | None, Option(help="Decode speculatively with mtp, ngram or this draft model.")
    ] = None,
    draft_tokens: Annotated[int | None, Option(help="Tokens in a draft: 3 unless given.")] = None,
    acceptance: Annotated[float | None, Option(help="Accepted tokens over drafted ones, 0 to 1.")] = None,
    explain: Annotated[
        bool, Option("--explain", help="Also print the tables, arithmetic and assumptions.")
    ] = False,
    db: options.Db = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    **settings: Any,
) -> None:
    """Predict speed and memory without a log."""
    known, described = users_catalog(db), model_or_name(model)
    drafter = model_or_name(draft) if draft else None
    estimates = [
        estimate_named(
            known,
            described,
            quant,
            name,
            device_count=device_count,
            backend=backend,
            runtime=runtime,
            prompt_tokens=prompt_tokens,
            generated_tokens=generated_tokens,
            depth=depth,
            sequences=sequences,
            machine=machine,
            cache_type=cache_type,
            host=host,
            host_memory=host_memory,
            concurrency=concurrency,
            kv_cache=kv_cache,
            draft=drafter,
            draft_tokens=draft_tokens,
            acceptance=acceptance,
            **settings,
        )
        for name in device
    ]
    if not (explain or as_json or as_markdown):
        if html_file:
            output.write_report(estimates_document(estimates), html_file)
        hint = Text("`--explain` adds the tables, the arithmetic and the assumptions.", muted=True)
        output.show(*brief_blocks(estimates), hint)
        return
    output.answer(
        lambda: estimates_document(estimates),
        lambda: estimates_data(estimates),
        as_json,
        as_markdown,
        html_file,
        unfold=True,
    )
