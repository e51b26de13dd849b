"""The settings for a request of given lengths, as flags, and the sweep to run next."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dashboard.analysis.sweeps.finding import WHEN_OMITTED, settings_of
from dashboard.analysis.sweeps.sweep import ALL_LAYERS, Point, Sweep, Test, Value
from estimator.runtime import Runtime, find_runtime

USUAL_LENGTHS = (512, 128)
MOST_MICRO_BATCH = 8192


class Choice(NamedTuple):
    settings: dict[str, Value]
    seconds: float
    default_s: float | None
    slowest_s: float


def best_for_request(sweep: Sweep, prompt_tokens: int, generated_tokens: int) -> Choice | None:
    """None unless both phases were timed. The rates are those of the sweep's own lengths."""
    tests = sweep.main_tests
    points = [
        point for point in sweep.tests[0].speeds if all(point in test.speeds for test in tests.values())
    ]
    if len(tests) < 2 or not points:
        return None

    def seconds(for_prefill: Point, for_decode: Point) -> float:
        prefill, decode = tests["prefill"].speeds[for_prefill], tests["decode"].speeds[for_decode]
        return prompt_tokens / prefill.tps + generated_tokens / decode.tps

    # A runtime may take a thread count for each phase.
    has_two = "prefill_threads" in _runtime(sweep).flags and "prefill_threads" not in sweep.settings
    groups: dict[Point, list[Point]] = defaultdict(list)
    for point in points:
        groups[
            tuple(v for name, v in sweep.named(point).items() if not (has_two and name == "threads"))
        ].append(point)
    pairs = [(sweep.best(tests["prefill"], own), sweep.best(tests["decode"], own)) for own in groups.values()]
    for_prefill, for_decode = min(pairs, key=lambda pair: seconds(*pair))
    settings = sweep.named(for_decode)
    if for_prefill != for_decode:
        settings["prefill_threads"] = sweep.named(for_prefill)["threads"]
    default_s = seconds(sweep.default, sweep.default) if sweep.default in points and sweep.default else None
    return Choice(settings, seconds(for_prefill, for_decode), default_s, max(map(seconds, points, points)))


def flags_for(sweep: Sweep, settings: Mapping[str, Value]) -> str:
    """In the runtime's own spelling. Settings for which it has no flag are left out."""
    flags = _runtime(sweep).flags
    spelled = (
        flags.get(f"{name}={value}", flags.get(name, "")).format(shlex.quote(str(value)))
        for name, value in settings.items()
    )
    return " ".join(filter(None, spelled))


def next_sweeps(sweep: Sweep) -> Iterator[tuple[Test, str, list[int]]]:
    """Where the best value is the first or last tried and still gains on its neighbour: the values to try."""
    for test in sweep.main_tests.values():
        best = sweep.best(test)
        for setting, value in sweep.named(best).items():
            line = sweep.along(test, setting, best)
            values = list(line)
            if isinstance(value, int) and len(values) > 1 and value in (values[0], values[-1]):
                neighbour = values[1] if value == values[0] else values[-2]
                is_gaining = isinstance(neighbour, int) and line[value].beats(line[neighbour])
                if is_gaining and (further := _beyond(sweep, setting, value, int(neighbour))):
                    yield test, setting, [value, *further]


def benchmark_command(sweep: Sweep, test: Test, setting: str, values: list[int]) -> str | None:
    """With the other settings at their best, and those that the sweep held fixed as they were."""
    runtime = _runtime(sweep)
    usual = WHEN_OMITTED | runtime.defaults
    fixed = {name: value for name, value in settings_of(sweep.identity).items() if value != usual.get(name)}
    chosen = fixed | sweep.named(sweep.best(test)) | {setting: ",".join(map(str, values))}
    if setting == "micro_batch" and max(values) > int(chosen.get("batch", usual.get("batch", 0))):
        chosen["batch"] = max(values)
    tokens = max(test.tokens or USUAL_LENGTHS[1], max(values) if "batch" in setting else 0)
    chosen |= {"prompt": 0, "generated": 0} | {"prompt" if test.phase == "prefill" else "generated": tokens}
    chosen |= {"depth": test.depth} if test.depth else {}
    flags = runtime.benchmark
    if setting not in flags:
        return None
    model_file = None if "quant" in sweep.settings else sweep.identity.setup.model_file
    words = [
        f"{flags[name]} {shlex.quote(str({'on': 1, 'off': 0}.get(str(v), v)))}"
        for name, v in chosen.items()
        if name in flags
    ]
    return " ".join([flags["command"], shlex.quote(model_file or "MODEL.gguf"), *words])


def _beyond(sweep: Sweep, setting: str, value: int, neighbour: int) -> list[int]:
    identity = sweep.identity
    if setting in ("gpu_layers", "cpu_expert_layers"):
        values = [value + step * (value - neighbour) for step in (1, 2)]
        layers = identity.model.layers + 1 if identity.model else ALL_LAYERS
        least, most = 0, value if value < 0 or value >= min(layers, 99) else layers
    elif setting in ("threads", "prefill_threads", "batch", "micro_batch"):
        values = [2 * value, 4 * value] if value > neighbour else [value // 2, value // 4]
        cpus = identity.setup.hardware.logical_cpus or (identity.device and identity.device.cpu_cores)
        least, most = 1, (cpus or 2 * value) if "threads" in setting else MOST_MICRO_BATCH
    else:
        return []
    within = (min(max(further, least), max(most, value)) for further in values)
    return [further for further in dict.fromkeys(within) if further != value and value >= 0]


def _runtime(sweep: Sweep) -> Runtime:
    return find_runtime(sweep.identity.setup.runtime)
