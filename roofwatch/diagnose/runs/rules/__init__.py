"""Rules about runs, causes before symptoms. docs/rules.md explains each."""

from estimator.workload import Phase
from roofwatch.diagnose.notices import CAUSE_RULE_NAMES
from roofwatch.diagnose.runs.rules.above_ceiling import AboveCeiling
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.rules.batching import PrefillNotBatched, PrefillSlowerThanDecode
from roofwatch.diagnose.runs.rules.below_roofline import DecodeBelowRoofline, PrefillBelowRoofline
from roofwatch.diagnose.runs.rules.changed_within_log import ChangedWithinLog
from roofwatch.diagnose.runs.rules.cold_start import ColdStart
from roofwatch.diagnose.runs.rules.conflicting_identity import ConflictingIdentity
from roofwatch.diagnose.runs.rules.cpu_fallback import CpuFallback
from roofwatch.diagnose.runs.rules.depth_slowdown import DepthSlowdown
from roofwatch.diagnose.runs.rules.does_not_fit import DoesNotFit
from roofwatch.diagnose.runs.rules.drafting import DraftingGain, PoorDrafting
from roofwatch.diagnose.runs.rules.incomplete_offload import IncompleteOffload
from roofwatch.diagnose.runs.rules.known_cause import KnownCause
from roofwatch.diagnose.runs.rules.long_waits import ModelReloaded, PromptReprocessing, SamplingCost
from roofwatch.diagnose.runs.rules.throttling import Throttling

_WITH_CODE = {
    rule.name: rule
    for rule in (CpuFallback(), IncompleteOffload(), PromptReprocessing(), ModelReloaded(), SamplingCost())
}
KNOWN_CAUSES = [_WITH_CODE.get(name) or KnownCause(name) for name in CAUSE_RULE_NAMES]


def _causes_of_slow(phase_name: Phase) -> tuple[str, ...]:
    known = (rule.name for rule in KNOWN_CAUSES if rule.can_slow(phase_name))
    return (*known, "does-not-fit", "depth-slowdown", "throttling", "cold-start")


RUN_RULES: tuple[RunRule, ...] = (
    ConflictingIdentity(),
    *KNOWN_CAUSES,
    DoesNotFit(),
    PoorDrafting(),
    ColdStart(),
    Throttling(),
    DepthSlowdown(),
    PrefillNotBatched(),
    PrefillBelowRoofline(("prefill-not-batched", *_causes_of_slow("prefill"))),
    DecodeBelowRoofline((*_causes_of_slow("decode"), PoorDrafting.name)),
    PrefillSlowerThanDecode(),
    ChangedWithinLog(),
    AboveCeiling(),
    DraftingGain(),
)
