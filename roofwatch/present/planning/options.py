"""A plan: the devices for a model, or the models for a device."""

from collections.abc import Iterator
from typing import Any

from estimator.batching import MEMORY_SHARE
from estimator.catalog.device_sizes import has_own_size, sized_name
from estimator.deployment import Deployment
from estimator.memory import SHARED_MEMORY_SHARE
from estimator.obstacles import context_obstacles, devices_title
from estimator.runtime import find_runtime
from estimator.serving.sizing import Option
from roofwatch.planning.options import Options
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.wording import counted, duration, figure, rate

MOST_ROWS = 25
MOST_BARS = 12
FIGURES = ("total_gb", "capacity_gb", "user_decode_tps", "ttft_ms", "max_users")
LEADS = {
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

    return {
        "options": [
            names(one.deployment) | {key: getattr(one, key) for key in FIGURES} for one in found.options
        ],
        "unfit": [
            names(one.deployment) | {"lacks_gb": one.lacks_gb} for one in found.shortfalls if one.lacks_gb
        ],
        "warnings": _warnings(found),
    }


def options_document(found: Options) -> doc.Document:
    return doc.Document(f"Plan: {_subject(found)}", [*answer_blocks(found), *detail_blocks(found)])


def answer_blocks(found: Options) -> Iterator[doc.Block]:
    demand, count = found.demand, len(found.options)
    asked = f"for {counted(demand.users, 'user')} with {demand.depth:,} tokens of context"
    asked += " each" * (demand.users > 1) + (
        f", at {demand.min_tps:g} tokens/s or more" if demand.min_tps else ""
    )
    if found.model:
        lead = f"{counted(count, 'device') if count else 'No device'} can run {_subject(found)} {asked}."
    else:
        lead = f"{_subject(found)} runs {counted(count, 'model') if count else 'no model'} {asked}."
    text = ""
    if found.options:
        best = found.options[0]
        fewest = best.deployment.device_count
        among = f" on {counted(fewest, 'device')}" * (fewest != found.options[-1].deployment.device_count)
        text = (
            f"{LEADS[found.order]}{among} is {_title(found, best.deployment)}: "
            f"{rate(best.user_decode_tps)} for each user, the first token after {duration(best.ttft_ms / 1000)}, "
            f"and room for {counted(best.max_users, 'user')}."
        )
    elif found.shortfalls:
        nearest = found.shortfalls[0]
        is_slow = any(not one.lacks_gb for one in found.shortfalls)
        lacks = (
            f"The nearest is {_title(found, nearest.deployment)}, which lacks {figure(nearest.lacks_gb)} GB."
        )
        text = "Those that fit are slower than that." if is_slow else lacks
    yield doc.Text(text, lead=lead)
    yield from (doc.Card("warning", warning) for warning in _warnings(found))


def detail_blocks(found: Options, most_rows: int | None = MOST_ROWS) -> Iterator[doc.Block]:
    what = "Device" if found.model else "Model"
    # A phone shows about two columns, and a name can fill most of its width.
    names = [doc.Column(what), doc.Column("Format"), doc.Column("Runtime")]
    if found.options:
        yield _chart(found)
        columns = [doc.Column("Tokens/s" + " each" * (found.demand.users > 1), "figure"), *names]
        columns += [doc.Column("First token", "duration"), doc.Column("Most users", "count")]
        columns += [doc.Column("Needs (GB)", "figure"), doc.Column("Has (GB)", "figure")]
        rows = [
            [
                *_row(found, one.deployment, one.user_decode_tps),
                *(one.ttft_ms, one.max_users, one.total_gb, one.capacity_gb, _link(found, one)),
            ]
            for one in found.options
        ]
        table = doc.Table("options", [*columns, doc.Column("Estimate", "link")], rows, most_shown=most_rows)
        # A link names a catalog device, so it would open another memory size than this plan's.
        yield table.without_links() if found.device and has_own_size(found.device) else table
    unfit = [_row(found, one.deployment, one.lacks_gb) for one in found.shortfalls if one.lacks_gb]
    if unfit:
        table = doc.Table("unfit", [doc.Column("Lacks (GB)", "figure"), *names], unfit, most_shown=most_rows)
        yield doc.Folded(f"What does not fit ({len(unfit):,})", [table])
    yield doc.Folded(
        "Assumptions", [doc.Bullets(list(_assumptions(found, len(found.shortfalls) - len(unfit))))]
    )


def _subject(found: Options) -> str:
    if found.model:
        return f"{found.model.name} {found.demand.quant or ''}".strip()
    count = found.demand.most_devices if found.demand.uses_all else 1
    return f"{count} × " * (count > 1) + (sized_name(found.device, if_shared=True) if found.device else "")


def _name(found: Options, deployment: Deployment) -> str:
    """Gives the name of what was looked for, with the count of devices unless the question gave it."""
    if found.model:
        return devices_title(deployment)
    given = found.demand.most_devices if found.demand.uses_all else 1
    return deployment.model.name + f" on {deployment.device_count}" * (deployment.device_count != given)


def _title(found: Options, deployment: Deployment) -> str:
    return _name(found, deployment) + f" with {deployment.quant.name}" * (not found.demand.quant)


def _row(found: Options, deployment: Deployment, value: float) -> list[Any]:
    return [value, _name(found, deployment), deployment.quant.name, find_runtime(deployment.runtime).title]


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
    parameters |= {"runtime": deployment.runtime or "", "cache_type": demand.cache_type or ""}
    sizes = demand.request._asdict() | {"concurrency": demand.users, "device_count": deployment.device_count}
    parameters |= {name: f"{size:.0f}" for name, size in sizes.items()}
    return doc.Link("Estimate", "estimate", {name: value for name, value in parameters.items() if value})


def _chart(found: Options) -> doc.Chart:
    title = "Decode for each user"

    shown = found.options[:MOST_BARS]
    formats_differ = len({one.deployment.quant.name for one in shown}) > 1

    def label(deployment: Deployment) -> str:
        """A narrow chart cuts it short, so it has only what tells the bars apart."""
        name = _name(found, deployment)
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


def _assumptions(found: Options, too_slow: int) -> Iterator[str]:
    demand, request = found.demand, found.demand.request
    yield (
        f"All users are active at once. A turn adds a prompt of {request.prompt_tokens:,.0f} tokens and a reply of "
        f"{request.generated_tokens:,.0f} to a context that is already cached; the first token is that prompt's."
    )
    yield f"The KV cache is {demand.cache_type or 'f16'}, and no part of the model runs on the host."
    which = "most devices that the runtime can use" if demand.uses_all else "fewest devices that suffice"
    yield (
        f"Each option has the {which}, up to {demand.most_devices}"
        + ("." if demand.quant else ", and on those the most precise common quantisation, down to 4 bits.")
    )
    yield (
        f"Servers like vLLM take {MEMORY_SHARE:.0%} of a GPU's memory. Of memory that is shared with the system, "
        f"{SHARED_MEMORY_SHARE:.0%} is counted: of the size that you give, or else the largest that is sold."
    )
    yield "The most users are those whose caches fit" + (
        ", and who each get the minimum speed." if demand.min_tps else ", however slowly."
    )
    noun = "device" if found.model else "model"
    if too_slow:
        yield f"Left out as too slow: {counted(too_slow, noun)}."
    if found.left_out:
        why = (
            "whose memory size is not known, or that cannot run the format or so many users"
            if found.model
            else "made for a shorter context, or in a format that it cannot run"
        )
        yield f"Left out: {counted(found.left_out, noun)} {why}."
    yield from found.model.assumptions if found.model else ()
