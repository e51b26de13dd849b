"""What `check` and a comparison say of profiles."""

from typing import Any

from roofwatch.diagnose.kernels.against_model import AgainstModel, against_model
from roofwatch.diagnose.kernels.operator_changes import changes_between
from roofwatch.diagnose.kernels.operators import ProfiledOperator, ranked
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.diagnose.kernels.sides import only_profile
from roofwatch.diagnose.kernels.study import KernelResults
from roofwatch.diagnose.kernels.timings import Timing
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.present.document import Block, Heading, Text
from roofwatch.present.kernels.operators import change_blocks, profile_blocks
from roofwatch.wording import counted

MOST_PROFILES = 4


def profiles_json(study: KernelResults) -> dict[str, list[dict[str, Any]]]:
    """The rows of a log's benchmarks are operators of one call, unless the log holds a profile."""
    profiled_logs = {profile.first.log_id for profile in study.profiles}
    benchmarked = ranked(
        ProfiledOperator(repeat, 1, repeat.time_ms)
        for benchmark in study.benchmarks
        if benchmark.first.log_id not in profiled_logs
        for point in benchmark.points
        for repeat in point.repeats()
    )
    operators = [*(each for profile in study.profiles for each in profile.operators), *benchmarked]
    pair = _pair(study)
    return {
        "operators": list(map(_operator_json, operators)),
        "model_operators": [
            _place(profile.first) | part._asdict()
            for profile in study.profiles
            if isinstance(mapped := against_model(profile), AgainstModel)
            for part in mapped.parts
        ],
        "operator_changes": [row._asdict() for row in changes_between(*pair).rows] if pair else [],
    }


def profiles_blocks(study: KernelResults) -> list[Block]:
    pair = _pair(study)
    blocks = change_blocks(*pair) if pair else []
    for profile in study.profiles[:MOST_PROFILES]:
        blocks += [Heading(profile.title), *profile_blocks(profile)]
    if unshown := len(study.profiles[MOST_PROFILES:]):
        blocks.append(Text(f"Not shown: {counted(unshown, 'more profile')}.", muted=True))
    return blocks


def sides_blocks(base: SideInput, new: SideInput) -> list[Block]:
    """Empty unless each side is one profile, and the two are alike."""
    pair = _pair(KernelResults([], [*only_profile(base), *only_profile(new)]))
    return change_blocks(*pair) if pair else []


def _pair(study: KernelResults) -> tuple[Profile, Profile] | None:
    """Two like profiles were given to be compared, the base first."""
    if len(study.profiles) != 2 or not study.profiles[0].is_like(study.profiles[1]):
        return None
    return study.profiles[0], study.profiles[1]


def _place(timing: Timing) -> dict[str, Any]:
    return {"log": timing.log_file, "profile_line": timing.kernel.profile_line}


def _operator_json(operator: ProfiledOperator) -> dict[str, Any]:
    keys = ("name", "calls", "total_ms", "ceiling_ms", "lost_ms")
    return {
        **_place(operator.point.timings[0]),
        **{key: getattr(operator, key) for key in keys},
        "params": operator.params,
        "bound": operator.ceiling and operator.ceiling.bound,
    }
