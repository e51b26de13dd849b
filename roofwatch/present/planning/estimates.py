"""Estimates for one or more devices side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from estimator import Estimate, Model, Prediction
from estimator.catalog.device_sizes import has_own_size
from estimator.deployment import Deployment
from estimator.obstacles import Obstacle, devices_title
from estimator.plan import plan_for
from estimator.serving.load import PredictedLoad, load_assumptions
from estimator.vocabulary.backends import backend_title
from estimator.vocabulary.settings import SETTINGS
from roofwatch.diagnose.drafting import best_length, verdict_on
from roofwatch.planning import estimating
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.present.planning.operators import operator_blocks
from roofwatch.wording import counted, duration, expected_range, figure, percent, rate, sentence

DRAFTERS = {"mtp": "MTP", "ngram": "n-grams"}
LIMITS = {"clients": "", "kv cache": "the KV cache", "batch limit": "the server's batch limit"}


def estimates_document(estimates: Sequence[Estimate]) -> doc.Document:
    return doc.Document(
        f"Estimate: {_title(estimates[0])}", [*answer_blocks(estimates), *detail_blocks(estimates)]
    )


def brief_blocks(estimates: Sequence[Estimate]) -> Iterator[doc.Block]:
    """The answer, each device's range and ceiling in a line, and what was asked."""
    yield from answer_blocks(estimates)
    possible = [estimated for estimated in estimates if estimated.can_run]
    if possible:
        yield doc.Text("80% of healthy runs reach:")
    if len(estimates) > 1 and possible:
        yield doc.Bullets(
            [f"{devices_title(one.deployment)}: {'; '.join(_ranges(one))}." for one in possible]
        )
    elif possible:
        yield doc.Bullets([sentence(line) for line in _ranges(possible[0])])
    yield _question(estimates[0])


def _ranges(estimated: Estimate) -> list[str]:
    parts: dict[str, Prediction | PredictedLoad] = {"decode": estimated.decode, "prefill": estimated.prefill}
    return [
        f"{name} {expected_range(speeds)} tokens/s, under a ceiling of {figure(speeds.ceiling_tps)}"
        for name, speeds in ({"output": estimated.load} if estimated.load else parts).items()
    ]


def _question(estimated: Estimate) -> doc.Text:
    deployment = estimated.deployment
    return doc.Text(
        f"{model_size(deployment.model)}. {_workload(estimated)}{_settings(deployment)}", muted=True
    )


def answer_blocks(estimates: Sequence[Estimate]) -> Iterator[doc.Block]:
    """What stands in the way of the fastest comes before its speed."""
    possible = [estimated for estimated in estimates if estimated.can_run]
    obstacles = dict.fromkeys(obstacle for estimated in estimates for obstacle in estimated.obstacles)
    if possible:
        best = max(possible, key=lambda one: (one.load or one.decode).expected_tps)
        yield from map(_card, best.obstacles)
        lead = f"{_title(best)} {'is fastest ' * (len(possible) > 1)}on {devices_title(best.deployment)}:"
        yield doc.Text(_answer(best), lead=lead)
        yield from _drafting(best)
        obstacles = {obstacle: None for obstacle in obstacles if obstacle not in best.obstacles}
    yield from map(_card, obstacles)


def _drafting(estimated: Estimate) -> Iterator[doc.Text]:
    if not ((drafts := estimated.drafts) and (payoff := estimated.payoff)):
        return
    drafter = drafts.drafter.name if isinstance(drafts.drafter, Model) else DRAFTERS[str(drafts.drafter)]
    runtime = plan_for(estimated.deployment).runtime.name
    drafted = counted(round(float(drafts.tokens)), "drafted token")
    in_every_pass = ", if every pass finds a draft" * (drafts.drafter == "ngram")
    yield doc.Text(
        f"with {drafter}, and {percent(float(drafts.acceptance))} of {drafted} "
        f"accepted, decode is about {payoff.gain:.2f} times as fast as without ({payoff.gain_low:.2f} to "
        f"{payoff.gain_high:.2f}){in_every_pass}. {best_length([payoff], drafts, runtime)}",
        lead=f"Drafting {verdict_on(payoff)}:",
    )


def _card(obstacle: Obstacle) -> doc.Card:
    return doc.Card("critical" if obstacle.stops else "warning", obstacle.reason, label=obstacle.label)


def detail_blocks(estimates: Sequence[Estimate]) -> Iterator[doc.Block]:
    first, possible = estimates[0], [estimated for estimated in estimates if estimated.can_run]
    yield _question(first)
    if possible and first.load:
        yield _bars(
            possible, "load", f"Output for {counted(round(first.load.concurrency), 'client')}", "Decode"
        )
        yield _loads(possible)
        yield _curves(possible, estimating.output_over_clients, "Throughput by number of clients", "Clients")
        yield doc.Heading("One request on an idle server" if first.sequences == 1 else "One batch")
    elif possible:
        yield from (_bars(possible, phase.lower(), phase, phase) for phase in ("Decode", "Prefill"))
    if not possible:
        yield _memory(estimates)
        return
    yield from (_speeds(possible), _memory(estimates))
    yield doc.Heading("Where the time goes")
    for estimated in possible:
        for prediction in (estimated.prefill, estimated.decode):
            title = f"{prediction.phase.capitalize()} on {devices_title(estimated.deployment)}"
            blocks = [
                *operator_blocks(prediction),
                doc.Folded("Arithmetic", [doc.Bullets(prediction.arithmetic)]),
            ]
            yield from (
                [doc.Text("", lead=title), *blocks] if len(possible) == 1 else [doc.Folded(title, blocks)]
            )
    if first.kv_cache:
        yield _curves(possible, estimating.prefill_over_length, "Prefill by prompt length", "Prompt (tokens)")
        yield _curves(possible, estimating.decode_over_depth, "Decode by context length", "Context (tokens)")
    yield doc.Heading("Assumptions and sources")
    yield doc.Folded("Assumptions", [doc.Bullets(_assumptions(possible))])
    nearest = (str(run) for one in possible for run in (*one.prefill.nearest, *one.decode.nearest))
    yield doc.Folded("Nearest published runs", [doc.Bullets(list(dict.fromkeys(nearest)))])


def model_size(model: Model) -> str:
    active = f", {figure(model.active_parameters / 1e9)} B of them active" if model.experts else ""
    return f"{figure(model.parameters / 1e9)} B parameters{active}"


def _title(estimated: Estimate) -> str:
    return f"{estimated.deployment.model.name} {estimated.deployment.quant.name}"


def _answer(estimated: Estimate) -> str:
    if load := estimated.load:
        limit = f" Only {load.batch:,.0f} run at once, because of {LIMITS[load.limited_by]}."
        return (
            f"about {rate(load.expected_tps)} for {counted(round(load.concurrency), 'client')}. Each gets "
            f"{rate(1000 / load.tpot_ms)}, after {duration(load.ttft_ms / 1000)} for its first token."
        ) + limit * (load.limited_by != "clients")
    return (
        f"about {rate(estimated.decode.expected_tps)} in decode and {figure(estimated.prefill.expected_tps)} in "
        f"prefill. The first token comes after {duration(estimated.ttft_ms / 1000)}, and it needs "
        f"{figure(estimated.memory.total_gb)} GB."
    )


def _workload(estimated: Estimate) -> str:
    return (
        f"A prompt of {counted(estimated.prompt_tokens, 'token')}"
        + (f" after {estimated.depth:,} cached tokens" if estimated.depth else "")
        + f", then {estimated.generated_tokens:,} generated"
        + (
            f", in each of {estimated.sequences:,} sequences; speeds are totals."
            if estimated.sequences > 1
            else "."
        )
        + " No KV cache: a pass gives logits for every token, and each new token takes a whole pass."
        * (not estimated.kv_cache)
    )


def _settings(deployment: Deployment) -> str:
    """Those that were chosen. The rest are among the assumptions."""
    stated = deployment.chosen() | ({"split": deployment.split} if deployment.device_count > 1 else {})
    chosen = [deployment.runtime] if deployment.runtime else []
    if deployment.backend:
        chosen.append(f"{backend_title(deployment.backend)} back end")
    chosen += [SETTINGS[name].describe(value) for name, value in stated.items()]
    if deployment.host_memory:
        chosen.append(f"{deployment.host_memory} memory")
    if deployment.host:
        chosen.append(f"{deployment.host.name} as the host")
    return f" Settings: {', '.join(chosen)}." if chosen else ""


def _assumptions(estimates: Sequence[Estimate]) -> list[str]:
    """Lists each once. One that does not hold for every device names those that it holds for."""
    devices: dict[str, dict[str, None]] = {}
    for estimated in estimates:
        of_load = load_assumptions(estimated.deployment) if estimated.load else ()
        for line in (*of_load, *estimated.prefill.assumptions, *estimated.decode.assumptions):
            devices.setdefault(line, {})[estimated.deployment.device.name] = None
        device = estimated.deployment.device
        if device.shares_memory and device.memory_gb and not (device.measured or has_own_size(device)):
            line = "The capacity is that of the largest variant sold, and the system shares it."
            devices.setdefault(line, {})[estimated.deployment.device.name] = None
    if estimates[0].drafts:
        devices["Prefill leaves out any drafter's own pass over the prompt."] = {
            one.deployment.device.name: None for one in estimates
        }
    count = len({estimated.deployment.device.name for estimated in estimates})
    return [
        line if len(names) == count or all(name in line for name in names) else f"{', '.join(names)}: {line}"
        for line, names in devices.items()
    ]


SPEED_COLUMNS = (
    doc.Column("Expected (tokens/s)", "figure"),
    doc.Column("80% range"),
    doc.Column("Ceiling (tokens/s)", "figure"),
)


def _speeds(estimates: Sequence[Estimate]) -> doc.Table:
    columns = [doc.Column("Phase"), doc.Column("Device"), *SPEED_COLUMNS, doc.Column("Bound by")]
    columns += [
        doc.Column("Prompt or step", "duration"),
        doc.Column("Attention", "percent"),
    ]
    rows = [
        [
            *(phase.capitalize(), devices_title(estimated.deployment)),
            *(prediction.expected_tps, expected_range(prediction), prediction.ceiling_tps, prediction.bound),
            *(1000 * prediction.tokens / prediction.expected_tps, prediction.attention_share),
        ]
        for phase in ("prefill", "decode")
        for estimated in estimates
        for prediction in [getattr(estimated, phase)]
    ]
    return doc.Table("speeds", columns, rows)


def _loads(estimates: Sequence[Estimate]) -> doc.Table:
    columns = [
        doc.Column("Device"),
        *SPEED_COLUMNS,
        doc.Column("TPOT", "duration"),
        doc.Column("TTFT", "duration"),
    ]
    columns += [doc.Column("Running at once", "count"), doc.Column("Limited by")]
    rows = [
        [
            *(devices_title(estimated.deployment), load.expected_tps, expected_range(load), load.ceiling_tps),
            *(load.tpot_ms, load.ttft_ms, load.batch, LIMITS[load.limited_by]),
        ]
        for estimated in estimates
        if (load := estimated.load)
    ]
    return doc.Table("load", columns, rows).without_empty_columns()


def _memory(estimates: Sequence[Estimate]) -> doc.Table:
    cache = "KV cache and state" if estimates[0].deployment.model.recurrent else "KV cache"
    titles = {
        "weights_gb": "Weights",
        "kv_cache_gb": cache,
        "buffers_gb": "Work buffers",
        "draft_gb": "Drafting",
        "total_gb": "Total",
    }
    titles |= {"capacity_gb": "Capacity", "host_gb": "On the host"}
    columns = [doc.Column(f"{title} (GB)", "figure") for title in titles.values()]
    rows = [
        [
            devices_title(one.deployment),
            *(getattr(one.memory, key) or None for key in titles),
            one.memory.note,
        ]
        for one in estimates
    ]
    return doc.Table(
        "memory", [doc.Column("Device"), *columns, doc.Column("Fits")], rows
    ).without_empty_columns()


def _bars(estimates: Sequence[Estimate], part: str, title: str, phase: str) -> doc.Chart:
    def draw() -> Any:
        bars = [
            charts.speed_bars.Bar(
                devices_title(one.deployment),
                *(getattr(getattr(one, part), name) for name in charts.speed_bars.Bar._fields[1:]),
            )
            for one in estimates
        ]
        return charts.speed_bars.speed_bars(bars, title, charts.style.PHASE_COLOURS[phase])

    return doc.Chart(title, draw)


def _curves(
    estimates: Sequence[Estimate],
    curve: Callable[[Estimate], list[estimating.CurvePoint]],
    title: str,
    x_title: str,
) -> doc.Chart:
    def draw() -> Any:
        points = [point for estimated in estimates for point in curve(estimated)]
        key = "Line: expected. Band: 80% range. Dashes: ceiling."
        chart = charts.curves.speed_curves(
            points, x_title, logarithmic=curve is not estimating.decode_over_depth
        )
        return chart.properties(title={"text": title, "subtitle": key, "subtitleColor": "gray"})

    return doc.Chart(title, draw)
