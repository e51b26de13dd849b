"""roofwatch estimate."""

from typing import Annotated, Literal

from typer import Option

from roofwatch.api import users_catalog
from roofwatch.cli import options, output
from roofwatch.given import model_or_name
from roofwatch.planning.estimating import estimate_named
from roofwatch.present.planning.estimates import estimates_document
from roofwatch.present.planning.estimates_data import estimates_data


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
    threads: Annotated[int | None, Option(help="CPU threads, as -t.")] = None,
    micro_batch: Annotated[int | None, Option(help="Tokens of the prompt in one pass, as -ub.")] = None,
    graph_tokens: Annotated[int | None, Option(help="N of a Qualcomm AR-N prefill graph.")] = None,
    cache_type: Annotated[str | None, Option(help="The KV cache's type, such as f16, q8_0 or fp8.")] = None,
    flash_attention: Annotated[bool | None, Option(help="Taken to be on unless you say.")] = None,
    split: Annotated[
        Literal["layer", "tensor"] | None,
        Option(
            help="How several devices share the model. By layer; for servers like vLLM under load, by tensor."
        ),
    ] = None,
    cpu_layers: Annotated[int, Option(help="Layers left on the CPU.")] = 0,
    cpu_expert_layers: Annotated[int, Option(help="Layers whose experts are left on the CPU.")] = 0,
    cpu_ffn_layers: Annotated[int, Option(help="Layers whose dense FFN is left on the CPU.")] = 0,
    cache_on_host: Annotated[
        bool, Option("--cache-on-host", help="Keep the KV cache in system memory, as -nkvo.")
    ] = False,
    host: Annotated[str | None, Option(help="The CPU that runs what is not offloaded.")] = None,
    host_memory: options.HostMemory = None,
    machine: Annotated[
        str | None, Option(help="Base the expected speed on this machine's runs marked as healthy.")
    ] = None,
    db: options.Db = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
) -> None:
    """Predict speed and memory without a log."""
    known, described = users_catalog(db), model_or_name(model)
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
            micro_batch=micro_batch,
            graph_tokens=graph_tokens,
            key_cache_type=cache_type,
            value_cache_type=cache_type,
            flash_attention=flash_attention,
            split=split,
            cpu_layers=cpu_layers,
            cpu_expert_layers=cpu_expert_layers,
            cpu_ffn_layers=cpu_ffn_layers,
            cache_on_host=cache_on_host,
            machine=machine,
            host=host,
            host_memory=host_memory,
            threads=threads,
            concurrency=concurrency,
            kv_cache=kv_cache,
        )
        for name in device
    ]
    output.answer(
        lambda: estimates_document(estimates),
        lambda: estimates_data(estimates),
        as_json,
        as_markdown,
        html_file,
        unfold=True,
    )
