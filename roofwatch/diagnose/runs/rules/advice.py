"""Next steps in the flags of the runtime that ran, and the speed that a fix should give."""

from collections.abc import Mapping

from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.runtime import find_runtime
from roofwatch.diagnose.findings import advise
from roofwatch.diagnose.runs.rules.placement import fully_offloaded
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.wording import expected_range, rate

LEAST_GAIN = 1.1
LARGE_MICRO_BATCH = 2048


def advise_for(run_set: RunSet, key: str, usual: str) -> str:
    """Gives the advice for the back end that ran. Where none drove the GPU, for its usual one."""
    setup, whole = run_set.setup, fully_offloaded(run_set.identity)
    backend = setup.backend
    if backend in (None, "cpu") and whole:
        backend = find_runtime(setup.runtime).usual_backend(whole.device)
    settings = setup.settings
    in_use = {
        "cache-type": (settings.key_cache_type or "f16").startswith(("q", "iq")),
        "large-batch": (settings.micro_batch or 0) >= LARGE_MICRO_BATCH,
    }
    return advise(setup.runtime, key, usual, backend, {name for name, holds in in_use.items() if holds})


def flags_to_change(run_set: RunSet, fix: Mapping[str, object]) -> str:
    """Says it from the values in use, where the runtime has a flag for each."""
    flags, values = find_runtime(run_set.setup.runtime).flags, run_set.setting_values
    changes = [
        (flags[name].format(values[name]), flags[name].format(value))
        for name, value in fix.items()
        if name in flags and value and values.get(name, value) != value
    ]
    before, after = (
        (" ".join(dict.fromkeys(side)) for side in zip(*changes, strict=True)) if changes else ("", "")
    )
    return f"Here, change `{before}` to `{after}`." if changes else ""


def unexplained(measurement: str) -> str:
    """The next step of a finding whose cause has no evidence."""
    return f"The log does not show why. {measurement}"


def expected_after(run_set: RunSet, phase: PhaseRuns, row: int, fixed: Deployment, condition: str) -> str:
    """A sentence, or nothing where the fixed deployment would not fit or gain."""
    prediction = run_set.prediction(phase, row, fixed)
    if prediction is None or prediction.expected_tps < LEAST_GAIN * phase.tps[row]:
        return ""
    if memory_needed(fixed, round(phase.context[row])).fits is False:
        return ""
    return (
        f"{condition}, expect about {rate(prediction.expected_tps)} in {phase.name} "
        f"({expected_range(prediction)}), {prediction.expected_tps / phase.tps[row]:.1f} times as fast."
    )
