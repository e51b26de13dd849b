"""Rules about runs, causes before symptoms. docs/rules.md explains each."""

from dashboard.analysis.judging.cohort import PHASES, PhaseName
from dashboard.analysis.rules.above_ceiling import AboveCeiling
from dashboard.analysis.rules.base import Rule
from dashboard.analysis.rules.batching import PrefillNotBatched, PrefillSlowerThanDecode
from dashboard.analysis.rules.below_roofline import DecodeBelowRoofline, PrefillBelowRoofline
from dashboard.analysis.rules.changed_within_log import ChangedWithinLog
from dashboard.analysis.rules.cold_start import ColdStart
from dashboard.analysis.rules.conflicting_identity import ConflictingIdentity
from dashboard.analysis.rules.cpu_fallback import CpuFallback
from dashboard.analysis.rules.depth_slowdown import DepthSlowdown
from dashboard.analysis.rules.does_not_fit import DoesNotFit
from dashboard.analysis.rules.incomplete_offload import IncompleteOffload
from dashboard.analysis.rules.known_cause import KnownCause
from dashboard.analysis.rules.long_waits import ModelReloaded, PromptReprocessing, SamplingCost
from dashboard.analysis.rules.throttling import Throttling
from ingest.causes import known_causes

_WITH_CODE = {
    rule.name: rule
    for rule in (CpuFallback(), IncompleteOffload(), PromptReprocessing(), ModelReloaded(), SamplingCost())
}
_KNOWN_CAUSES = [
    _WITH_CODE.get(name) or KnownCause(name)
    for name in dict.fromkeys(cause.rule for cause in known_causes().values())
]


def _causes_of_slow(phase_name: PhaseName) -> tuple[str, ...]:
    known = (rule.name for rule in _KNOWN_CAUSES if rule.explains(phase_name))
    return (*known, "does-not-fit", "depth-slowdown", "throttling", "cold-start")


# Rules whose findings rest on a line or a setting that slows a run.
SHOWN_CAUSES = frozenset(rule.name for rule in _KNOWN_CAUSES if any(map(rule.explains, PHASES)))

RULES: tuple[Rule, ...] = (
    ConflictingIdentity(),
    *_KNOWN_CAUSES,
    DoesNotFit(),
    ColdStart(),
    Throttling(),
    DepthSlowdown(),
    PrefillNotBatched(),
    PrefillBelowRoofline(("prefill-not-batched", *_causes_of_slow("prefill"))),
    DecodeBelowRoofline(_causes_of_slow("decode")),
    PrefillSlowerThanDecode(),
    ChangedWithinLog(),
    AboveCeiling(),
)
