"""Rules about runs, causes before symptoms. docs/rules.md explains each."""

from dashboard.analysis.rules.above_ceiling import AboveCeiling
from dashboard.analysis.rules.base import Rule
from dashboard.analysis.rules.batching import PrefillNotBatched, PrefillSlowerThanDecode
from dashboard.analysis.rules.below_roofline import DecodeBelowRoofline, PrefillBelowRoofline
from dashboard.analysis.rules.cold_start import ColdStart
from dashboard.analysis.rules.conflicting_identity import ConflictingIdentity
from dashboard.analysis.rules.depth_slowdown import DepthSlowdown
from dashboard.analysis.rules.does_not_fit import DoesNotFit
from dashboard.analysis.rules.incomplete_offload import IncompleteOffload
from dashboard.analysis.rules.slow_cpu_build import SlowCpuBuild
from dashboard.analysis.rules.throttling import Throttling
from dashboard.analysis.rules.too_many_threads import TooManyThreads

RULES: tuple[Rule, ...] = (
    ConflictingIdentity(),
    IncompleteOffload(),
    DoesNotFit(),
    TooManyThreads(),
    SlowCpuBuild(),
    ColdStart(),
    Throttling(),
    DepthSlowdown(),
    PrefillNotBatched(),
    PrefillBelowRoofline(),
    DecodeBelowRoofline(),
    PrefillSlowerThanDecode(),
    AboveCeiling(),
)
