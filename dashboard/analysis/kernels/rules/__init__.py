"""One rule a file. docs/rules.md explains each."""

from dashboard.analysis.kernels.rules.above_ceiling import AboveCeiling
from dashboard.analysis.kernels.rules.base import KernelRule
from dashboard.analysis.kernels.rules.below_roofline import BelowRoofline
from dashboard.analysis.kernels.rules.crossover import Crossover
from dashboard.analysis.kernels.rules.host_bound import HostBound
from dashboard.analysis.kernels.rules.lower_precision import LowerPrecisionSlower
from dashboard.analysis.kernels.rules.overhead_bound import OverheadBound
from dashboard.analysis.kernels.rules.slower_in_model import SlowerInModel

KERNEL_RULES: tuple[KernelRule, ...] = (
    HostBound(),
    Crossover(),
    LowerPrecisionSlower(),
    SlowerInModel(),
    BelowRoofline(),
    AboveCeiling(),
    OverheadBound(),
)
