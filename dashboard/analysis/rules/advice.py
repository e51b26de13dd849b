"""Next steps in the flags of the runtime that ran, and the speed that a fix should give."""

import re

from dashboard.analysis.judging.cohort import Cohort, PhaseRuns
from dashboard.analysis.wording import expected_range, rate
from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.runtime import find_runtime

LEAST_GAIN = 1.1

SETTING = re.compile(r"\{([a-z-]+)\}")


def advise(runtime: str | None, key: str, usual: str) -> str:
    """The runtime's own advice under `key`, else the usual. In either, `{name}` is how it spells that setting."""
    advice = find_runtime(runtime).advice
    return SETTING.sub(
        lambda found: f" ({advice[found[1]]})" if found[1] in advice else "", advice.get(key, usual)
    )


def expected_after(cohort: Cohort, phase: PhaseRuns, row: int, fixed: Deployment, condition: str) -> str:
    """A sentence, or nothing where the fixed deployment would not fit or gain."""
    prediction = cohort.prediction(phase, row, fixed)
    if prediction is None or prediction.expected_tps < LEAST_GAIN * phase.tps[row]:
        return ""
    if memory_needed(fixed, round(phase.context[row])).fits is False:
        return ""
    return (
        f"{condition}, expect about {rate(prediction.expected_tps)} in {phase.name} "
        f"({expected_range(prediction)})."
    )
