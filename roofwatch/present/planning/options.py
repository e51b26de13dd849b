"""A plan: the devices for a model, the models for a device, or the ways to run one on the other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from estimator.catalog.device_sizes import has_own_size, sized_name
from estimator.deployment import Deployment
from estimator.memory import GB, GIB, SHARED_MEMORY_SHARE
from estimator.obstacles import context_obstacles, devices_title
from estimator.plan import USUAL_MICRO_BATCH, cache_types
from estimator.runtime import LLAMA_CPP, find_runtime
from estimator.serving.commands import placement_settings, server_command
from estimator.serving.sizing import Option, Shortfall
from estimator.serving.splits import LOSSY_CACHE, usable_ram_gb
from estimator.vocabulary.settings import CACHE_TYPES
from roofwatch.planning.device_classes import DeviceClass, class_of, is_mainstream
from roofwatch.planning.options import Options
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.present.planning.assumptions import assumptions
from roofwatch.wording import counted, duration, figure, rate

MOST_ROWS = 25
MOST_MISSES = 10
MOST_SIZES = 8  # in one class
MOST_BARS = 12
RAM_SIZES_GB = (8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
SPLIT = ("cpu_layers", "cpu_expert_layers", "micro_batch")
CLASS_TITLES = {
    DeviceClass.ONE_CARD: "One consumer card",
    DeviceClass.UNIFIED_MEMORY: "Unified memory",
    DeviceClass.SEVERAL_CARDS: "Several consumer cards",
    DeviceClass.DATA_CENTRE: "Workstation or data centre",
}
FIGURES = ("total_gb", "capacity_gb", "host_gb", "user_decode_tps", "ttft_ms", "max_users")
LEADS = {
    "hardware": "The first",
    "current": "The largest current one",
    "precision": "The best way",
    "speed": "The fastest",
    "users": "The one that serves the most users",
    "memory": "The smallest",
    "size": "The largest",
}


def options_data(found: Options) -> dict[str, Any]:
    def names(deployment: Deployment) -> dict[str, Any]:
        named = {
            "model": deployment.model.name,
            "device": deployment.device.name,
            "quant": deployment.quant.name,
        }
        return named | {"device_count": deployment.device_count, "runtime": deployment.runtime}

    def option_data(option: Option) -> dict[str, Any]:
        data = names(option.deployment) | {key: getattr(option, key) for key in FIGURES}
        data |= {key: getattr(option.deployment, key) for key in SPLIT}
        return data | {"cache_type": cache_types(option.deployment)[0], "command": _command(found, option)}

    return {
        "options": list(map(option_data, found.options)),
        "unfit": [
            names(one.deployment) | {"lacks_gb": one.lacks_gb} for one in found.shortfalls if one.lacks_gb
        ],
        "ram_gb": found.demand.ram_gb if found.counts_ram else None,
        "warnings": _warnings(found),
    }


def options_document(found: Options) -> doc.Document:
    return doc.Document(f"Plan: {_subject(found)}", [*answer_blocks(found), *detail_blocks(found)])


def answer_blocks(found: Options) -> Iterator[doc.Block]:
    demand = found.demand
    asked = f"for {counted(demand.users, 'user')} with {demand.depth:,} tokens of context"
    asked += " each" * (demand.users > 1) + (
        f", at {demand.min_tps:g} tokens/s or more" if demand.min_tps else ""
    )
    if found.model and found.device:
        is_too_large = found.shortfalls and all(one.lacks_gb for one in found.shortfalls)
        verb = "can run" if found.options else "cannot hold" if is_too_large else "cannot run"
        lead = f"{_machine(found)} {verb} {_model(found)} {asked}."
    elif found.model:
        count = len({one.deployment.device.id for one in found.options})
        lead = f"{counted(count, 'device') if count else 'No device'} can run {_model(found)} {asked}."
    else:
        count = len({one.deployment.model.name for one in found.options})
        lead = f"{_machine(found)} runs {counted(count, 'model') if count else 'no model'} {asked}."
    if not found.options:
        yield doc.Text(_nearest_miss(found), lead=lead)
    elif found.is_by_class:
        yield doc.Text("The least hardware in each class:", lead=lead)
        yield doc.Bullets(
            [f"{title}: {_summary(found, each[0])}." for title, each in _by_class(found).items()]
        )
    else:
        best = found.options[0]
        fewest = best.deployment.device_count
        among = f" on {counted(fewest, 'device')}" * any(
            one.deployment.device_count != fewest for one in found.options
        )
        room = f", and there is room for {counted(best.max_users, 'user')}" * (best.max_users > demand.users)
        yield doc.Text(f"{LEADS[found.order]}{among} is {_summary(found, best)}{room}.", lead=lead)
    if found.options and found.device and (command := _command(found, found.options[0])):
        yield doc.Code([command])
    if note := _ram_note(found):
        yield doc.Text(note, muted=True)
    yield from (doc.Card("warning", warning) for warning in _warnings(found))


def detail_blocks(found: Options, most_rows: int | None = MOST_ROWS) -> Iterator[doc.Block]:
    if found.is_by_class:
        if found.options:
            yield _chart(found, [options[0] for options in _by_class(found).values()])
        for title, options in _by_class(found).items():
            yield doc.Heading(title)
            yield _table(found, options, None)
        if most_rows is None and found.options:
            every = doc.Deferred(lambda: [_table(found, found.options, None)])
            yield doc.Folded(f"All options ({len(found.options):,})", every)
    elif found.options:
        if len(found.options) > 1:
            yield _chart(found, found.options[:MOST_BARS])
        yield _table(found, found.options, most_rows)
    if found.model and found.device:
        commands = [doc.Code([command]) for one in found.options[1:] if (command := _command(found, one))]
        yield from [doc.Folded("Commands for the other ways", commands)] if commands else ()
    if unfit := [one for one in found.shortfalls if one.lacks_gb]:
        columns = [doc.Column("Lacks (GB)", "figure"), *map(doc.Column, ("Of", *_name_titles(found)))]
        rows = [[one.lacks_gb, _lacked(one), *_names(found, one.deployment)] for one in unfit]
        table = doc.Table("unfit", columns, rows, most_shown=most_rows and MOST_MISSES)
        yield doc.Folded(f"What does not fit ({len(unfit):,})", [table])
    yield doc.Folded(
        "Assumptions", [doc.Bullets(list(assumptions(found, len(found.shortfalls) - len(unfit))))]
    )


def _table(found: Options, options: Sequence[Option], most_rows: int | None) -> doc.Table:
    # A phone shows about two columns, and a name can fill most of its width.
    columns = [doc.Column("Tokens/s" + " each" * (found.demand.users > 1), "figure")]
    columns += [*map(doc.Column, (*_name_titles(found), "Flags")), doc.Column("First token", "duration")]
    columns += [doc.Column("Most users", "count")]
    columns += [doc.Column(f"{title} (GB)", "figure") for title in ("Needs", "Has", "In RAM")]
    rows = [
        [
            *(one.user_decode_tps, *_names(found, one.deployment), _flags(found, one.deployment)),
            *(
                one.ttft_ms,
                one.max_users,
                one.total_gb,
                one.capacity_gb,
                one.host_gb or None,
                _link(found, one),
            ),
        ]
        for one in options
    ]
    table = doc.Table("options", [*columns, doc.Column("Estimate", "link")], rows, most_shown=most_rows)
    table = table.without_empty_columns()
    # A link names a catalog device, so it would open another memory size than this plan's.
    return table.without_links() if found.device and has_own_size(found.device) else table


def _by_class(found: Options) -> dict[str, list[Option]]:
    """The least device of each memory size. Old and small ones come in only if there are no others."""
    mainstream = [one for one in found.options if is_mainstream(one.deployment.device)]
    least: dict[str, dict[tuple[int, float], Option]] = defaultdict(dict)
    for one in mainstream or found.options:
        size = one.deployment.device_count, one.capacity_gb
        least[CLASS_TITLES[class_of(one.deployment)]].setdefault(size, one)
    return {title: list(by_size.values())[:MOST_SIZES] for title, by_size in least.items()}


def _summary(found: Options, option: Option) -> str:
    deployment, moved, has = option.deployment, [], []
    if deployment.cpu_expert_layers:
        moved.append(f"the experts of {counted(deployment.cpu_expert_layers, 'layer')}")
    if deployment.cpu_layers:
        moved.append(counted(deployment.cpu_layers, "whole layer"))
    if moved and found.device:
        has.append(f"{' and '.join(moved)} ({figure(option.host_gb)} GB) in RAM")
    elif moved:
        sizes = (size for size in RAM_SIZES_GB if usable_ram_gb(size) >= option.host_gb)
        has.append(f"{min([found.demand.ram_gb or 0, *sizes]):g} GB of RAM")
    elif deployment.device.shares_memory and not found.device:
        sizes = (size for size in RAM_SIZES_GB if SHARED_MEMORY_SHARE * size * GIB >= option.total_gb * GB)
        has.append(f"at least {min([deployment.device.memory_gb or 0, *sizes]):g} GB")
    if found.chose_cache(deployment):
        has.append(f"a lossy {deployment.key_cache_type} KV cache")
    return (
        _title(found, deployment)
        + f", with {' and '.join(has)}" * bool(has)
        + f". It gives {rate(option.user_decode_tps)}{' to each user' * (found.demand.users > 1)} "
        f"({figure(option.user_decode_low_tps)} to {figure(option.user_decode_high_tps)}), "
        f"with the first token after {duration(option.ttft_ms / 1000)}"
    )


def _ram_note(found: Options) -> str:
    """Says what became of the RAM beside a named card, unless the user gave it and it was used."""
    if not found.device or found.device.shares_memory or not found.demand.ram_gb:
        return ""
    if found.counts_ram:
        return (
            f"{found.demand.ram_gb:g} GB of RAM is assumed. Give yours with `--ram-gb`." * found.assumes_ram
        )
    misses = [one.deployment for one in found.shortfalls if one.lacks_gb]
    if any(one.runtime != LLAMA_CPP or one.device_count > 1 for one in misses):
        return "This counts only VRAM. A split with RAM is planned for one card with llama.cpp."
    return ""


def _nearest_miss(found: Options) -> str:
    if not found.shortfalls:
        return (
            "The runtime cannot run that format or cache type there." if found.model and found.device else ""
        )
    if any(not one.lacks_gb for one in found.shortfalls):
        return (
            "It fits, but is slower than that."
            if found.model and found.device
            else "Those that fit are slower than that."
        )
    nearest = found.shortfalls[0]
    lacks = f"{figure(nearest.lacks_gb)} GB of {_lacked(nearest)}"
    return f"The nearest is {_title(found, nearest.deployment)}, which lacks {lacks}."


def _lacked(shortfall: Shortfall) -> str:
    deployment = shortfall.deployment
    return "RAM" if deployment.uses_host else "memory" if deployment.device.shares_memory else "VRAM"


def _subject(found: Options) -> str:
    return " on ".join(filter(None, (_model(found), _machine(found))))


def _model(found: Options) -> str:
    return f"{found.model.name} {found.demand.quant or ''}".strip() if found.model else ""


def _machine(found: Options) -> str:
    if not found.device:
        return ""
    count, name = found.demand.least_devices, sized_name(found.device, if_shared=True)
    ram = f" {'and' if has_own_size(found.device) else 'with'} {found.demand.ram_gb:g} GB of RAM"
    return f"{count} × " * (count > 1) + name + ram * found.counts_ram


def _name(found: Options, deployment: Deployment) -> str:
    """Gives the name of what was looked for, with the count of devices unless the question gave it."""
    if not found.device:
        return devices_title(deployment)
    count = f" on {deployment.device_count}" * (deployment.device_count != found.demand.least_devices)
    return (deployment.quant.name if found.model else deployment.model.name) + count


def _title(found: Options, deployment: Deployment) -> str:
    is_named = found.demand.quant or (found.model and found.device)
    return _name(found, deployment) + f" at {deployment.quant.name}" * (not is_named)


def _name_titles(found: Options) -> list[str]:
    sought = [] if found.model and found.device else ["Device" if found.model else "Model"]
    return [*sought, "Format", "Runtime"]


def _names(found: Options, deployment: Deployment) -> list[str]:
    quant = [] if found.model and found.device else [deployment.quant.name]
    return [_name(found, deployment), *quant, find_runtime(deployment.runtime).title]


def _flags(found: Options, deployment: Deployment) -> str:
    """Those that the plan chose."""
    chosen = placement_settings(deployment) if deployment.uses_host else {}
    if not deployment.cpu_layers:
        chosen.pop("gpu_layers", None)
    if deployment.micro_batch and deployment.micro_batch != USUAL_MICRO_BATCH:
        chosen["micro_batch"] = deployment.micro_batch
    if found.chose_cache(deployment):
        chosen |= dict.fromkeys(CACHE_TYPES, LOSSY_CACHE)
    return " ".join(find_runtime(deployment.runtime).flag(*setting) for setting in chosen.items())


def _command(found: Options, option: Option) -> str | None:
    return server_command(option.deployment, found.demand.depth, found.demand.users, found.demand.model_file)


def _warnings(found: Options) -> list[str]:
    sized = [one.deployment for one in found.options[:1]] + [one.deployment for one in found.shortfalls[:1]]
    return list(map(str, context_obstacles(sized[0], found.demand.depth))) if found.model and sized else []


def _link(found: Options, option: Option) -> doc.Link:
    deployment, demand = option.deployment, found.demand
    parameters = {
        "model": deployment.model.name,
        "quant": deployment.quant.name,
        "device": deployment.device.id,
    }
    parameters |= {"runtime": deployment.runtime or "", "cache_type": deployment.key_cache_type or ""}
    if deployment.uses_host:
        parameters |= {name: str(getattr(deployment, name) or "") for name in (*SPLIT, "host_memory")}
    sizes = demand.request._asdict() | {"concurrency": demand.users, "device_count": deployment.device_count}
    parameters |= {name: f"{size:.0f}" for name, size in sizes.items()}
    return doc.Link("Estimate", "estimate", {name: value for name, value in parameters.items() if value})


def _chart(found: Options, shown: Sequence[Option]) -> doc.Chart:
    title = "Decode for each user"
    formats_differ = len({one.deployment.quant.name for one in shown}) > 1

    def label(deployment: Deployment) -> str:
        """A narrow chart cuts it short, so it has only what tells the bars apart."""
        name = _name(found, deployment)
        if found.model and found.device:
            return name + f", {LOSSY_CACHE} cache" * found.chose_cache(deployment)
        if found.model and deployment.device.vendor:
            name = name.replace(f"{deployment.device.vendor} ", "").replace("GeForce ", "")
        return name + f" {deployment.quant.name}" * formats_differ

    def draw() -> Any:
        bars = [
            charts.speed_bars.Bar(
                label(one.deployment),
                one.user_decode_tps,
                one.user_decode_low_tps,
                one.user_decode_high_tps,
            )
            for one in shown
        ]
        return charts.speed_bars.speed_bars(bars, title, charts.style.PHASE_COLOURS["Decode"])

    return doc.Chart(title, draw)
