"""A sweep: the settings to use, speed against each setting, and what to run next."""

from collections.abc import Mapping
from typing import Any

from dashboard.analysis.sweeps.choice import benchmark_command, best_for_request, flags_for, next_sweeps
from dashboard.analysis.sweeps.sweep import Sweep, Test, Value, order_of
from dashboard.analysis.wording import counted, duration, rate, sentence
from dashboard.reports import charts
from dashboard.reports.document import (
    MOST_ROWS,
    Block,
    Bullets,
    Card,
    Chart,
    Code,
    Column,
    Folded,
    Table,
    Text,
)

TITLES = {
    "quant": "quantisation",
    "micro_batch": "micro-batch",
    "key_cache_type": "K cache",
    "value_cache_type": "V cache",
    "gpu_layers": "GPU layers",
    "cpu_expert_layers": "layers with CPU experts",
    "cpu_ffn_layers": "layers with CPU FFN",
    "cache_on_host": "KV cache on the CPU",
}
MOST_TESTS_NAMED = 6


def sweep_json(sweep: Sweep) -> dict[str, Any]:
    best = {phase: sweep.named(sweep.best(test)) for phase, test in sweep.main_tests.items()}
    return {
        "subject": sweep.title,
        "settings": list(sweep.settings),
        "best": {"prefill": None, "decode": None} | best,
    }


def sweep_title(sweep: Sweep) -> str:
    return f"{sweep.title}: {', '.join(map(_title, sweep.settings))}"


def best_card(sweep: Sweep, prompt_tokens: int, generated_tokens: int) -> Card:
    choice = best_for_request(sweep, prompt_tokens, generated_tokens)
    settings = choice.settings if choice else sweep.named(sweep.best(sweep.tests[0]))
    lines = [_best_line(sweep, test) for test in sweep.tests[:MOST_TESTS_NAMED]]
    if choice:
        gain = _gain(
            choice.default_s and choice.default_s / choice.seconds, choice.slowest_s / choice.seconds
        )
        lengths = f"{prompt_tokens:,} prompt and {generated_tokens:,} generated tokens"
        lines.append(f"A request of {lengths}: {duration(choice.seconds)} with {_spelled(settings)}, {gain}.")
    points = {point for test in sweep.tests for point in test.speeds}
    blocks: list[Block] = [
        Text(f"{sweep.title} · {counted(len(points), 'combination')}", muted=True),
        Bullets(lines),
    ]
    if idle := _without_effect(sweep):
        blocks.append(Text(sentence("; ".join(idle)), lead="No difference:"))
    if "quant" in sweep.settings:
        blocks.append(
            Text(
                "A smaller quantisation is faster at some cost in quality, which is not measured here.",
                muted=True,
            )
        )
    if flags := flags_for(sweep, settings):
        blocks.append(Text(f"`{flags}`", lead="Flags:"))
    for test, setting, values in next_sweeps(sweep):
        edge = f"For {test.phase}, the best value of {_title(setting)} is at the edge of the sweep."
        blocks.append(Text(f"{edge} Try {' and '.join(map(str, values[1:]))}.", lead="Next step:"))
        if command := benchmark_command(sweep, test, setting, values):
            blocks.append(Code([command]))
    is_disputed = not choice and any(sweep.named(sweep.best(test)) != settings for test in sweep.tests)
    title = (
        _spelled(settings)
        + f" for {sweep.tests[0].title.lower()}; other tests favour other settings" * is_disputed
    )
    return Card("good", sentence(title), blocks, label="Best settings")


def sweep_blocks(sweep: Sweep, prompt_tokens: int, generated_tokens: int) -> list[Block]:
    def against(setting: str) -> Chart:
        title = _title(setting)
        return Chart(f"Speed against {title}", lambda: charts.sweeps.setting_chart(sweep, setting, title))

    def grid(test: Test) -> Chart:
        pair = sorted(sweep.settings, key=lambda setting: not sweep.matters(test, setting))[:2]
        titles = {setting: _title(setting) for setting in pair}
        description = f"{test.title} by {' and '.join(titles.values())}"
        return Chart(description, lambda: charts.sweeps.grid_chart(sweep, test, titles))

    grids = map(grid, sweep.main_tests.values() if len(sweep.settings) > 1 else ())
    return [
        best_card(sweep, prompt_tokens, generated_tokens),
        *map(against, sweep.settings),
        *grids,
        Folded("Every combination", [_table(sweep)]),
    ]


def _table(sweep: Sweep) -> Table:
    columns = [Column("Test"), *(Column(sentence(_title(name))[:-1]) for name in sweep.settings)]
    columns += [
        Column("Speed (tokens/s)", "figure"),
        Column("Spread (tokens/s)", "figure"),
        Column("Of best", "percent"),
    ]
    rows = [
        [test.title, *point, speed.tps, speed.spread_tps or None, speed.tps / best_tps]
        for test in sweep.tests
        for best_tps in [test.speeds[sweep.best(test)].tps]
        for point, speed in sorted(test.speeds.items(), key=lambda item: list(map(order_of, item[0])))
    ]
    return Table("sweep", columns, rows, most_shown=MOST_ROWS)


def _best_line(sweep: Sweep, test: Test) -> str:
    best = sweep.best(test)
    speed, default = test.speeds[best], sweep.default and test.speeds.get(sweep.default)
    over_default = (speed.tps / default.tps if speed.beats(default) else 1) if default else None
    gain = _gain(over_default, speed.tps / min(test.speeds.values()).tps)
    return f"{test.title}: {rate(speed.tps)} with {_spelled(sweep.named(best))}, {gain}."


def _gain(over_default: float | None, over_slowest: float) -> str:
    ratio, other = (over_default, "the default") if over_default else (over_slowest, "the slowest tried")
    if ratio < 1.005:
        return f"no faster than {other}"
    return f"{ratio - 1:.0%} faster than {other}" if ratio < 2 else f"{ratio:.1f} times as fast as {other}"


def _without_effect(sweep: Sweep) -> list[str]:
    idle = {
        phase: [_title(setting) for setting in sweep.settings if sweep.matters(test, setting) is False]
        for phase, test in sweep.main_tests.items()
    }
    return [f"{' and '.join(titles)} in {phase}" for phase, titles in idle.items() if titles]


def _spelled(settings: Mapping[str, Value]) -> str:
    return ", ".join(f"{_title(name)} {value}" for name, value in settings.items())


def _title(setting: str) -> str:
    return TITLES.get(setting, setting.replace("_", " "))
