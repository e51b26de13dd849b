"""The settings for a request of given lengths, as flags, and the sweep to run next."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from estimator.runtime import Runtime, find_runtime
from estimator.serving.commands import ALL_LAYERS
from estimator.vocabulary.settings import WHEN_OMITTED, SettingValue
from estimator.workload import Phase
from roofwatch.diagnose.sweeps.finding import OTHER_DEFAULT, settings_of
from roofwatch.diagnose.sweeps.sweep import Combination, Sweep, SweepTest

USUAL_LENGTHS = (512, 128)
MOST_MICRO_BATCH = 8192
LEAST_GAIN = 0.01  # for which the defaults are left
FAR_TEST = math.log(2)
# llama-bench keeps the comma for its own lists, so it joins these values otherwise than the server does.
_JOINERS = {"ot": ";", "dev": "/"}


class Choice(NamedTuple):
    settings: dict[str, SettingValue]
    point: Combination  # at which it decodes
    seconds: float
    default_s: float | None
    slowest_s: float

    @property
    def speed_ups(self) -> tuple[float | None, float]:
        """Gives its speed-up over the default, if that was tried, and over the slowest."""
        return self.default_s and self.default_s / self.seconds, self.slowest_s / self.seconds


def best_for_request(sweep: Sweep, prompt_tokens: int, generated_tokens: int) -> Choice | None:
    """Gives None unless both phases were timed. The rates are those of the tests that are most like the request."""
    tests = sweep.for_prompt(prompt_tokens).main_tests
    if len(tests) < 2:
        return None

    def seconds(for_prefill: Combination, for_decode: Combination) -> float:
        prefill, decode = tests["prefill"].speeds[for_prefill], tests["decode"].speeds[for_decode]
        return prompt_tokens / prefill.tps + generated_tokens / decode.tps

    def sure_seconds(pair: tuple[Combination, Combination]) -> float:
        prefill, decode = tests["prefill"].speeds[pair[0]], tests["decode"].speeds[pair[1]]
        return prompt_tokens / prefill.sure_tps + generated_tokens / decode.sure_tps

    # A runtime may take a thread count for each phase.
    has_two = "prefill_threads" in _runtime(sweep).flags and "prefill_threads" not in sweep.settings
    groups: dict[Combination, dict[Phase, list[Combination]]] = defaultdict(lambda: defaultdict(list))
    for point in sweep.identities:
        shared = tuple(v for name, v in sweep.named(point).items() if not (has_two and name == "threads"))
        for phase in (phase for phase, test in tests.items() if point in test.speeds):
            groups[shared][phase].append(point)
    pairs = [
        (sweep.best(tests["prefill"], own["prefill"]), sweep.best(tests["decode"], own["decode"]))
        for own in groups.values()
        if len(own) == len(tests)
    ]
    points = [point for point in sweep.identities if all(point in test.speeds for test in tests.values())]
    if not points:
        return None
    for_prefill, for_decode = min(pairs, key=sure_seconds)
    default = sweep.default if sweep.default in points else None
    default_s = seconds(default, default) if default else None
    is_no_faster = default_s and default_s <= (1 + LEAST_GAIN) * seconds(for_prefill, for_decode)
    if default and is_no_faster and sweep.cost(default) <= sweep.cost(for_decode):
        for_prefill = for_decode = default
    settings = sweep.named(for_decode)
    if for_prefill != for_decode:
        settings["prefill_threads"] = sweep.named(for_prefill)["threads"]
    return Choice(
        settings, for_decode, seconds(for_prefill, for_decode), default_s, max(map(seconds, points, points))
    )


def winner(
    sweep: Sweep, prompt_tokens: int, generated_tokens: int
) -> tuple[Combination, dict[str, SettingValue]]:
    """Chooses it for that request, or else for the main test."""
    if choice := best_for_request(sweep, prompt_tokens, generated_tokens):
        return choice.point, choice.settings
    point = sweep.best(sweep.for_prompt(prompt_tokens).tests[0])
    return point, sweep.named(point)


def far_tests(sweep: Sweep, prompt_tokens: int) -> list[SweepTest]:
    """The nearest to such a request, where they are too unlike it to speak for it."""
    tests = sweep.for_prompt(prompt_tokens).main_tests.values()
    return [test for test in tests if test.distance_from(prompt_tokens) > FAR_TEST]


def flags_for(sweep: Sweep, settings: Mapping[str, SettingValue]) -> str:
    """Gives them in the runtime's own spelling. Settings for which it has no flag are left out."""
    return " ".join(filter(None, dict.fromkeys(_flag(sweep, *setting) for setting in settings.items())))


def command_for(sweep: Sweep, point: Combination, settings: Mapping[str, SettingValue]) -> str:
    """Gives it with the model and what the sweep held fixed.

    Only the flags, where the runtime's command is not known.
    """
    command = _runtime(sweep).command.format(_model_file(sweep, point))
    return f"{command} {flags_for(sweep, _all_settings(sweep, point, settings))}".strip()


def without_flags(
    sweep: Sweep, point: Combination, settings: Mapping[str, SettingValue]
) -> dict[str, SettingValue]:
    """What its command leaves unsaid."""
    runtime = _runtime(sweep)
    usual = WHEN_OMITTED | runtime.defaults
    return {
        name: value
        for name, value in _all_settings(sweep, point, settings).items()
        if not _flag(sweep, name, value) and value != usual.get(name)
        if name != "quant" or (not runtime.command and name in sweep.settings)
    }


def next_sweeps(sweep: Sweep) -> Iterator[tuple[SweepTest, str, list[int]]]:
    """Gives the values to try where the best is the first or last tried, and still gains on its neighbour."""
    for test in sweep.main_tests.values():
        best = sweep.best(test)
        for setting, value in sweep.named(best).items():
            line = sweep.along(test, setting, best)
            values = list(line)
            if isinstance(value, int) and len(values) > 1 and value in (values[0], values[-1]):
                neighbour = values[1] if value == values[0] else values[-2]
                is_gaining = isinstance(neighbour, int) and line[value].beats(line[neighbour])
                matters = (
                    test.phase == "prefill" or "batch" not in setting
                )  # decode takes one token at a time
                if is_gaining and matters and (further := _beyond(sweep, setting, value, int(neighbour))):
                    yield test, setting, [value, *further]


def benchmark_command(sweep: Sweep, test: SweepTest, setting: str, values: list[int]) -> str | None:
    """Gives it with the other settings at their best, and those that the sweep held fixed as they were."""
    runtime, best = _runtime(sweep), sweep.best(test)
    chosen = _all_settings(sweep, best, sweep.named(best)) | {setting: ",".join(map(str, values))}
    if setting == "micro_batch" and max(values) > int(chosen.get("batch", runtime.defaults.get("batch", 0))):
        chosen["batch"] = max(values)
    tokens = max(test.tokens or USUAL_LENGTHS[1], max(values) if "batch" in setting else 0)
    chosen |= {"prompt": 0, "generated": 0} | {"prompt" if test.phase == "prefill" else "generated": tokens}
    chosen |= {"depth": test.depth} if test.depth else {}
    flags = runtime.benchmark
    if setting not in flags:
        return None
    return " ".join([flags["command"], _model_file(sweep, best), shlex.join(runtime.benchmark_flags(chosen))])


def _all_settings(
    sweep: Sweep, point: Combination, settings: Mapping[str, SettingValue]
) -> dict[str, SettingValue]:
    """These, and those that the sweep held at other values than the usual ones."""
    usual = WHEN_OMITTED | _runtime(sweep).defaults
    own = settings_of(sweep.identities[point])
    chosen = {name: value for name, value in own.items() if value != usual.get(name)} | dict(settings)
    # An override is also counted as layers on the CPU, which must not be asked for twice.
    overrides = str(chosen.get("ot", ""))
    counted = "cpu_expert_layers" if "exps" in overrides else "cpu_ffn_layers" if "ffn" in overrides else None
    return {name: value for name, value in chosen.items() if value != OTHER_DEFAULT and name != counted}


def _flag(sweep: Sweep, name: str, value: SettingValue) -> str:
    return _runtime(sweep).flag(name, str(value).replace(_JOINERS.get(name, ","), ","))


def _model_file(sweep: Sweep, point: Combination) -> str:
    setup = sweep.identities[point].setup
    quant = f"-{setup.quant}" if "quant" in sweep.settings else ""
    return shlex.quote(setup.model_file or f"MODEL{quant}.gguf")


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
