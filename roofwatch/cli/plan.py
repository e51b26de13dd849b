"""roofwatch plan."""

from typing import Annotated

from typer import Option

from estimator.serving.sizing import Demand
from ingest.errors import UnusableInput
from roofwatch.api import users_catalog
from roofwatch.cli import options, output
from roofwatch.given import model_or_name
from roofwatch.planning.options import DeviceFilter, DeviceKind, SortOrder, devices_for, models_for, ways_for
from roofwatch.present.planning.options import options_data, options_document


def plan(
    model: options.ModelFlag = None,
    device: Annotated[
        str | None, Option(help="List what runs well on this; with a model, the ways to run it.")
    ] = None,
    ram_gb: Annotated[
        float | None,
        Option(help="System RAM beside a card; 0 for VRAM alone. Default: 32; without --device, up to 128."),
    ] = None,
    host_memory: Annotated[str | None, Option(help="That RAM's type, such as DDR5-6000 x2.")] = None,
    quant: Annotated[
        str | None, Option(help="The weights' format. Default: the most precise that fits.")
    ] = None,
    depth: Annotated[int, Option(help="Tokens of context for each user.")] = 4096,
    users: Annotated[int, Option(help="How many are active at once.")] = 1,
    prompt_tokens: Annotated[
        int, Option(help="New tokens in each turn; the rest of the context is cached.")
    ] = 512,
    min_tps: Annotated[float | None, Option(help="The minimum decode speed for each user.")] = None,
    max_devices: Annotated[
        int | None,
        Option(help="The most devices of one kind. Default: 8; with --device, as many as it names."),
    ] = None,
    kind: Annotated[
        DeviceKind | None, Option(help="Only such devices; soc is a chip with unified memory.")
    ] = None,
    vendor: Annotated[str | None, Option(help="Only this maker's devices.")] = None,
    min_memory_gb: Annotated[float | None, Option(help="Memory per device.")] = None,
    max_memory_gb: Annotated[
        float | None,
        Option(
            help="Memory per device. With --device: its VRAM or unified memory, never the RAM beside a card."
        ),
    ] = None,
    sort: Annotated[
        SortOrder | None,
        Option(help="Default: the least hardware, current models, or the most precise way that fits."),
    ] = None,
    runtime: options.RuntimeFlag = None,
    cache_type: Annotated[
        str | None,
        Option(help="The KV cache's type, such as q8_0 or fp8. Default: f16, or q8_0 where that pays."),
    ] = None,
    micro_batch: Annotated[
        int | None, Option(help="llama.cpp's -ub. Default: 512, or more for a split that gains by it.")
    ] = None,
    db: options.Db = None,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
) -> None:
    """List the devices that can serve a model, the models that run well on a device, or how to run one."""
    known = users_catalog(db)
    demand = Demand(
        depth=depth,
        users=users,
        prompt_tokens=prompt_tokens,
        quant=quant,
        model_file=model if model and model.lower().endswith(".gguf") and not quant else None,
        runtime=runtime,
        cache_type=cache_type,
        micro_batch=micro_batch,
        min_tps=min_tps,
        max_devices=max_devices,
        ram_gb=ram_gb,
        host_memory=host_memory,
    )
    if model and device:
        found = ways_for(known, model_or_name(model), device, demand, max_memory_gb, sort)
    elif model:
        among = DeviceFilter(
            kind=kind, vendor=vendor, min_memory_gb=min_memory_gb, max_memory_gb=max_memory_gb
        )
        found = devices_for(known, model_or_name(model), demand, among, sort)
    elif device:
        found = models_for(known, device, demand, max_memory_gb, sort)
    else:
        raise UnusableInput("Give --model or --device, or both.")
    output.answer(
        lambda: options_document(found),
        lambda: options_data(found),
        as_json,
        as_markdown,
        html_file,
        unfold=True,
    )
