"""A sweep: the settings to use, speed against each setting, and what to run next."""

from collections.abc import Iterator, Mapping

from estimator.vocabulary.settings import SETTINGS, SettingValue
from roofwatch.diagnose.sweeps.choice import (
    benchmark_command,
    best_for_request,
    command_for,
    far_tests,
    next_sweeps,
    winner,
    without_flags,
)
from roofwatch.diagnose.sweeps.sweep import Sweep, SweepTest, order_of
from roofwatch.present import charts
from roofwatch.present.document import (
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
from roofwatch.present.results import BestForRequest, BestSettings, SweepResult
from roofwatch.wording import counted, duration, percent, rate, sentence, some_of

# The last three are llama-bench's columns, which are among a set-up's undeclared settings.
TITLES = {name: setting.title for name, setting in SETTINGS.items()} | {
    "quant": "quantisation",
    "ot": "tensor override",
    "ts": "tensor split",
    "dev": "devices",
}
MOST_TESTS_NAMED = 6


def sweep_result(sweep: Sweep, prompt_tokens: int, generated_tokens: int) -> SweepResult:
    sweep = sweep.for_prompt(prompt_tokens)
    best = {phase: sweep.named(sweep.best(test)) for phase, test in sweep.main_tests.items()}
    choice = best_for_request(sweep, prompt_tokens, generated_tokens)
    point, settings = winner(sweep, prompt_tokens, generated_tokens)
    over_default, over_slowest = choice.speed_ups if choice else _speed_ups(sweep, sweep.tests[0])
    return SweepResult(
        subject=sweep.title,
        settings=list(sweep.settings),
        best=BestSettings(prefill=best.get("prefill"), decode=best.get("decode")),
        request=BestForRequest(
            prompt_tokens=prompt_tokens,
            generated_tokens=generated_tokens,
            settings=settings,
            seconds=choice.seconds if choice else None,
            command=command_for(sweep, point, settings) or None,
            gain=over_default and over_default - 1,
            gain_over_slowest=over_slowest - 1,
        ),
        warnings=list(_doubts(sweep, prompt_tokens)),
    )


def sweep_title(sweep: Sweep) -> str:
    return f"{sweep.title}: {', '.join(map(_title, sweep.settings))}"


def best_card(sweep: Sweep, prompt_tokens: int, generated_tokens: int) -> Card:
    sweep = sweep.for_prompt(prompt_tokens)
    choice = best_for_request(sweep, prompt_tokens, generated_tokens)
    point, settings = winner(sweep, prompt_tokens, generated_tokens)
    lines = [_best_line(sweep, test) for test in sweep.tests[:MOST_TESTS_NAMED]]
    if choice:
        gain = _gain(*choice.speed_ups)
        lengths = f"{prompt_tokens:,} prompt and {generated_tokens:,} generated tokens"
        about = "roughly " * bool(far_tests(sweep, prompt_tokens))
        lines.append(
            f"A request of {lengths}: {about}{duration(choice.seconds)} with {_spelled(settings)}, {gain}."
        )
    points = {point for test in sweep.tests for point in test.speeds}
    blocks: list[Block] = [
        Text(f"{sweep.title} · {counted(len(points), 'combination')}", muted=True),
        Bullets(lines),
    ]
    if idle := _without_effect(sweep):
        blocks.append(Text(sentence("; ".join(idle)), lead="No difference:"))
    doubts = list(_doubts(sweep, prompt_tokens))
    blocks += (Text(doubt, lead="Note:") for doubt in doubts)
    if "quant" in sweep.settings:
        blocks.append(Text("Quantisations differ in quality, which is not measured here.", muted=True))
    if command := command_for(sweep, point, settings):
        blocks += [Text("", lead="Run it with:"), Code([command])]
    if unsaid := without_flags(sweep, point, settings) if command else {}:
        blocks.append(Text(sentence(_spelled(unsaid)), lead="Also set:"))
    for test, setting, values in next_sweeps(sweep):
        edge = f"For {test.phase}, the best value of {_title(setting)} is at the edge of the sweep."
        blocks.append(Text(f"{edge} Try {' and '.join(map(str, values[1:]))}.", lead="Next step:"))
        if benchmark := benchmark_command(sweep, test, setting, values):
            blocks.append(Code([benchmark]))
    is_disputed = not choice and any(sweep.named(sweep.best(test)) != settings for test in sweep.tests)
    title = (
        _spelled(settings)
        + f" for {sweep.tests[0].title.lower()}; other tests favour other settings" * is_disputed
    )
    return Card("info" if doubts else "good", sentence(title), blocks, label="Best settings")


def _doubts(sweep: Sweep, prompt_tokens: int) -> Iterator[str]:
    for test in sweep.main_tests.values():
        if noisy := [
            f"{_spelled(sweep.named(point))} (±{percent(test.speeds[point].spread_tps / test.speeds[point].tps)})"
            for point in sweep.too_noisy(test)
        ]:
            yield f"{test.title} is too noisy to rank with {some_of(noisy)}. Repeat that on an idle machine."
    if not any(speed.spread_tps for test in sweep.tests for speed in test.speeds.values()):
        yield "Each combination ran once, so a difference may be noise. Repeat the runs."
    for test in far_tests(sweep, prompt_tokens):
        wanted = "that length" if test.phase == "prefill" else "that depth"
        yield (
            f"The nearest test to a prompt of {prompt_tokens:,} tokens is {test.title.lower()}"
            f"{' at depth 0' * (test.phase == 'decode' and not test.depth)}. Sweep at {wanted} to be sure."
        )


def sweep_blocks(sweep: Sweep, prompt_tokens: int, generated_tokens: int) -> list[Block]:
    sweep = sweep.for_prompt(prompt_tokens)

    def against(setting: str) -> Chart:
        title = _title(setting)
        return Chart(f"Speed against {title}", lambda: charts.sweeps.setting_chart(sweep, setting, title))

    def grid(test: SweepTest) -> Chart:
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


def _best_line(sweep: Sweep, test: SweepTest) -> str:
    best = sweep.best(test)
    gain = "the default" if best == sweep.default else _gain(*_speed_ups(sweep, test))
    return f"{test.title}: {rate(test.speeds[best].tps)} with {_spelled(sweep.named(best))}, {gain}."


def _speed_ups(sweep: Sweep, test: SweepTest) -> tuple[float | None, float]:
    """Gives the best one's over the default, if that was tried, and over the slowest."""
    speed, default = test.speeds[sweep.best(test)], sweep.default and test.speeds.get(sweep.default)
    over_default = (speed.tps / default.tps if speed.beats(default) else 1) if default else None
    return over_default, speed.tps / min(test.speeds.values()).tps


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


def _spelled(settings: Mapping[str, SettingValue]) -> str:
    return ", ".join(f"{_title(name)} {value}" for name, value in settings.items())


def _title(setting: str) -> str:
    return TITLES.get(setting, setting.replace("_", " "))
