"""An x86 build without AVX2 did the work."""

from dashboard.analysis.judging.cohort import Cohort, Mask, Rows
from dashboard.analysis.rules.base import Claim, Rule

OLDER_X86_FEATURES = ("SSE3", "SSSE3", "AVX")
ARM_FEATURES = {"NEON", "ARM_FMA"}  # Arm builds that emulate SSE report it too


class SlowCpuBuild(Rule):
    name = "slow-cpu-build"
    is_within_job = True

    def fires(self, cohort: Cohort) -> Mask:
        setup, device = cohort.setup, cohort.identity.device
        features = set(setup.hardware.cpu_features or ())
        is_slow = features & set(OLDER_X86_FEATURES) and not features & {"AVX2", "AVX512", *ARM_FEATURES}
        on_cpu = setup.backend == "cpu" or (device is not None and device.kind == "cpu")
        return cohort.included if is_slow and on_cpu else cohort.no_runs()

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        used = [name for name in OLDER_X86_FEATURES if name in (cohort.setup.hardware.cpu_features or ())]
        return Claim(
            row=int(rows[0]),
            message=f"The CPU did the work in a build with {', '.join(used)} but no AVX2.",
            likely_cause="A generic build: most x86 CPUs since 2013 have AVX2, on which quantised kernels rely.",
            next_step="If the CPU has AVX2, rebuild with `-DGGML_NATIVE=ON` or take a build made for it.",
        )
