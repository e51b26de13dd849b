"""A profile's device waits for the host most of the time."""

from collections.abc import Iterator

from ingest.records.kinds import KERNELS
from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.kernels.points import spell_time
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import ids_of
from roofwatch.wording import counted, percent

MOST_BUSY_SHARE = 0.5
MOST_BUSY_SHARE_OF_TABLE = 0.35  # its host total adds up all threads
LEAST_WALL_MS = 0.25


class HostBound(Rule[KernelResults]):
    name = "host-bound"

    def findings(self, results: KernelResults) -> Iterator[Finding]:
        for profile in results.profiles:
            kernel = profile.first.kernel
            most_share = MOST_BUSY_SHARE_OF_TABLE if kernel.format == "torch-profiler" else MOST_BUSY_SHARE
            wall_ms, busy_ms = kernel.wall_ms or 0, kernel.busy_ms
            if busy_ms and wall_ms >= LEAST_WALL_MS and busy_ms < most_share * wall_ms:
                yield self._finding(profile, wall_ms, busy_ms)

    def _finding(self, profile: Profile, wall_ms: float, busy_ms: float) -> Finding:
        calls = sum(operator.calls for operator in profile.operators)
        is_table = profile.first.kernel.format == "torch-profiler"
        span = "on the host, over all its threads" if is_table else "from the first kernel to the last"
        evidence = [f"{spell_time(busy_ms)} on the device / {spell_time(wall_ms)} {span}."]
        if calls:
            each = spell_time(profile.listed_ms / calls)
            evidence.append(
                f"The device works for {each} on average in each of {counted(calls, 'call')} listed."
            )
        return Finding(
            rule=self.name,
            severity="warning",
            subject=profile.title,
            message=(
                f"The device works for {percent(busy_ms / wall_ms)} of the time, {spell_time(busy_ms)} of "
                f"{spell_time(wall_ms)}, and waits for the host the rest."
            ),
            next_step="Faster kernels will gain little. If this includes a first call, profile again after a "
            "warm-up. Otherwise replay the step as a graph (CUDA graphs, torch.compile), or raise the batch size.",
            evidence=tuple(evidence),
            likely_cause="Launching each operator takes longer than running it, or kernels were compiled or "
            "loaded during the profile.",
            caveats=("The profiler itself slows the host, so time the step without it too.",),
            lost_s=(wall_ms - busy_ms) / 1000,
            ids=ids_of(operator.point for operator in profile.operators)
            if calls
            else {KERNELS: [profile.first.id]},
        )
