"""One rule a file. docs/rules.md explains each."""

from roofwatch.diagnose.findings import Rule
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.above_ceiling import KernelAboveCeiling
from roofwatch.diagnose.kernels.rules.assumed_unit import AssumedUnit
from roofwatch.diagnose.kernels.rules.below_roofline import KernelBelowRoofline
from roofwatch.diagnose.kernels.rules.crossover import Crossover
from roofwatch.diagnose.kernels.rules.host_bound import HostBound
from roofwatch.diagnose.kernels.rules.lower_precision import LowerPrecisionSlower
from roofwatch.diagnose.kernels.rules.overhead_bound import OverheadBound
from roofwatch.diagnose.kernels.rules.slower_in_model import SlowerInModel

KERNEL_RULES: tuple[Rule[KernelResults], ...] = (
    HostBound(),
    Crossover(),
    LowerPrecisionSlower(),
    SlowerInModel(),
    KernelBelowRoofline(),
    KernelAboveCeiling(),
    OverheadBound(),
    AssumedUnit(),
)
