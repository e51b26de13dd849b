"""More threads than CPUs."""

from dashboard.analysis.judging.cohort import Cohort, Mask, Rows
from dashboard.analysis.rules.base import Claim, Rule, for_runtime
from ingest.setups import Setup


class TooManyThreads(Rule):
    name = "too-many-threads"
    is_within_job = True

    def fires(self, cohort: Cohort) -> Mask:
        cpus = cohort.setup.hardware.logical_cpus
        return cohort.included if cpus and _most_threads(cohort.setup) > cpus else cohort.no_runs()

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        cpus = cohort.setup.hardware.logical_cpus
        limit = f"the number of fast physical cores, {cpus} at most."
        return Claim(
            row=int(rows[0]),
            message=f"{_most_threads(cohort.setup)} threads ran on {cpus} logical CPUs.",
            likely_cause="Threads meet after every operator, so each one that waits for a CPU stalls them all.",
            next_step=for_runtime(
                cohort,
                llama_cpp=f"Set `-t` and `-tb` to {limit}",
                executorch=f"Set `--cpu_threads` to {limit}",
                ollama=f"Set num_thread to {limit}",
                other=f"Set the thread count to {limit}",
            ),
        )


def _most_threads(setup: Setup) -> int:
    return max(setup.settings.threads or 0, setup.settings.prefill_threads or 0)
