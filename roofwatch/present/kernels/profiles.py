"""A profile's operators against their ceilings, against a model's prediction, and against another profile."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from roofwatch.diagnose.kernels.against_model import UNMAPPED, AgainstModel, against_model
from roofwatch.diagnose.kernels.operator_changes import OperatorChange, ProfileChanges, changes_between
from roofwatch.diagnose.kernels.operators import ProfiledOperator, by_time_lost
from roofwatch.diagnose.kernels.points import spell_ratio, spell_time
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.timings import Timing
from roofwatch.present import charts
from roofwatch.present.document import Block, Bullets, Chart, Column, Folded, Heading, Table, Text
from roofwatch.present.results import ModelOperatorResult, OperatorChangeResult, OperatorResult
from roofwatch.wording import counted, percent

MOST_PROFILES = 4

MOST_ROWS = 15
LEAST_EXCESS_SHARE = 0.05
LEAST_CHARTED_SHARE = 0.001
LEAST_CHANGE = 0.05


def operator_results(results: KernelResults) -> list[OperatorResult]:
    """The times of a log's benchmarks are operators of one call, unless the log holds a profile."""
    profiled_logs = {profile.first.log_id for profile in results.profiles}
    benchmarked = by_time_lost(
        ProfiledOperator(repeat, 1, repeat.time_ms)
        for benchmark in results.benchmarks
        if benchmark.first.log_id not in profiled_logs and not benchmark.points[0].is_rate
        for point in benchmark.points
        for repeat in point.repeats()
    )
    operators = [*(each for profile in results.profiles for each in profile.operators), *benchmarked]
    return [OperatorResult.model_validate(_operator_json(operator)) for operator in operators]


def model_operator_results(results: KernelResults) -> list[ModelOperatorResult]:
    return [
        ModelOperatorResult.model_validate(_place(profile.first) | part._asdict())
        for profile in results.profiles
        if isinstance(mapped := against_model(profile), AgainstModel)
        for part in mapped.parts
    ]


def operator_change_results(results: KernelResults) -> list[OperatorChangeResult]:
    pair = like_pair(results.profiles)
    return (
        [OperatorChangeResult.model_validate(row._asdict()) for row in changes_between(*pair).rows]
        if pair
        else []
    )


def profiles_blocks(results: KernelResults) -> list[Block]:
    pair = like_pair(results.profiles)
    blocks = change_blocks(*pair) if pair else []
    for profile in results.profiles[:MOST_PROFILES]:
        blocks += [Heading(profile.title), *profile_blocks(profile)]
    if unshown := len(results.profiles[MOST_PROFILES:]):
        blocks.append(Text(f"Not shown: {counted(unshown, 'more profile')}.", muted=True))
    return blocks


def profiles_in_brief(results: KernelResults) -> list[Block]:
    """Says what changed between two like profiles, or else where the first one's time goes."""
    pair = like_pair(results.profiles)
    blocks = (
        change_blocks(*pair)
        if pair
        else [block for one in results.profiles[:1] for block in profile_blocks(one)]
    )
    return list(islice((block for block in blocks if isinstance(block, Text)), 1))


def like_pair(profiles: Sequence[Profile]) -> tuple[Profile, Profile] | None:
    """Two like profiles were given to be compared, the base first."""
    return (profiles[0], profiles[1]) if len(profiles) == 2 and profiles[0].is_like(profiles[1]) else None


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


def profile_blocks(profile: Profile) -> list[Block]:
    operators = profile.operators
    if not operators:
        return [Text("No row of this table has self time, so its rows overlap and cannot be added up.")]
    blocks: list[Block] = [
        Text(_summary(profile), lead=_worst(profile)),
        Chart("Time of each operator, and its ceiling", lambda: charts.operators.lost_time_chart(operators)),
        _operator_table(profile),
        *_model_blocks(against_model(profile)),
    ]
    least_ms = 0 if profile.is_benchmark_suite else LEAST_CHARTED_SHARE * profile.total_ms
    if placed := [
        each for each in operators if each.ceiling and each.ceiling.work.flops and each.total_ms >= least_ms
    ]:
        blocks += [
            Chart("Operators on the device's roofline", lambda: charts.operators.roofline_chart(placed))
        ]
    return [*blocks, Folded("How operators are counted", [Bullets(_method(profile))])]


def change_blocks(base: Profile, new: Profile) -> list[Block]:
    changes = changes_between(base, new)
    heading = Heading(f"{new.place} against {base.place}")
    if not (changes.base_ms and changes.new_ms):
        return [heading, Text("The two have no timed operators to compare.")]
    columns = [
        Column("Operator"),
        Column("Base", "duration"),
        Column("New", "duration"),
        Column("Change", "change"),
        Column("Shape"),
    ]
    rows = [
        [
            row.name,
            row.base_ms or None,
            row.new_ms or None,
            row.new_ms / row.base_ms - 1 if row.base_ms and row.new_ms else None,
            row.shape,
        ]
        for row in changes.rows
    ]
    notes = [
        f"Base is {base.place}; new is {new.place}. Rows without a shape hold the shapes that only one of them has.",
        changes.steps_ratio != 1
        and f"The new one makes {spell_ratio(changes.steps_ratio)} as many calls, so its times are divided by that.",
        base.is_on_device != new.is_on_device and "One has a device's times and the other the CPU's.",
    ]
    return [
        heading,
        Text(_cause_of_change(changes), lead=_total_change(changes)),
        Chart("Time of each operator in both profiles", lambda: charts.operators.changes_chart(changes.rows)),
        Table("operator-changes", columns, rows, MOST_ROWS).without_empty_columns(),
        Text(" ".join(note for note in notes if note), muted=True),
    ]


def _named(operator: ProfiledOperator | OperatorChange) -> str:
    return f"{operator.name} `{operator.shape}`" if operator.shape else operator.name


def _worst(profile: Profile) -> str:
    worst = next((each for each in profile.operators if each.lost_ms), None)
    if worst is None or worst.ceiling_ms is None:
        longest = max(profile.operators, key=lambda each: each.total_ms)
        share = percent(longest.total_ms / profile.total_ms)
        return f"{_named(longest)} takes the most time: {spell_time(longest.total_ms)}, or {share}."
    times = f"{spell_time(worst.total_ms)} against a ceiling of {spell_time(worst.ceiling_ms)}"
    return f"{_named(worst)} loses the most time: {times}."


def _summary(profile: Profile) -> str:
    clock = "on the device" if profile.is_on_device else "on the CPU"
    total = f"All operators take {spell_time(profile.total_ms)} {clock}."
    if profile.unlisted_ms:
        total += f" The rows listed hold {percent(profile.listed_ms / profile.total_ms)} of that."
    judged = [each for each in profile.operators if each.ceiling]
    if not judged:
        return f"{total} None has a ceiling."
    judged_ms, ceiling_ms = (
        sum(each.total_ms for each in judged),
        sum(each.ceiling_ms or 0 for each in judged),
    )
    return (
        f"{total} {percent(judged_ms / profile.total_ms)} of the total is in operators with a ceiling, which "
        f"reach {percent(ceiling_ms / judged_ms)} of theirs."
    )


def _operator_table(profile: Profile) -> Table:
    columns = [
        Column("Operator"),
        Column("Calls", "count"),
        *(Column(title, "duration") for title in ("Measured", "Ceiling", "Lost")),
        Column("Of ceiling", "percent"),
        Column("Of profile", "percent"),
        Column("Bound by"),
        Column("Shape"),
    ]
    rows = [
        [
            each.name,
            each.calls,
            each.total_ms,
            each.ceiling_ms,
            each.lost_ms,
            each.share_of_ceiling,
            None if profile.is_benchmark_suite else each.total_ms / profile.total_ms,
            each.ceiling and each.ceiling.bound,
            each.shape,
        ]
        for each in profile.operators
    ]
    return Table("operators", columns, rows, MOST_ROWS).without_empty_columns()


def _method(profile: Profile) -> list[str]:
    ceilings = [each.ceiling for each in profile.operators if each.ceiling]
    lines = [
        "Each piece of work counts once: a row has no time of the operators that it calls.",
        "Rows are ranked by time lost, which is measured time less the ceiling. One with no ceiling is ranked by "
        "its whole time.",
        ceilings
        and "A ceiling is the longer of FLOPs over the peak and bytes over the memory's bandwidth, with each input "
        "read once. Inputs that stay in a cache, or fp32 on tensor cores, can beat it.",
        *dict.fromkeys(caveat for ceiling in ceilings for caveat in ceiling.caveats),
    ]
    return [line for line in lines if isinstance(line, str)]


def _model_blocks(mapped: AgainstModel | str | None) -> list[Block]:
    if not isinstance(mapped, AgainstModel):
        return [Text(mapped, muted=True)] if mapped else []
    columns = [
        Column("Operator"),
        Column("Measured", "duration"),
        Column("Predicted", "duration"),
        Column("Measured share", "percent"),
        Column("Predicted share", "percent"),
    ]
    rows = [
        [
            part.name,
            part.measured_ms or None,
            part.predicted_ms,
            part.measured_share or None,
            part.predicted_share,
        ]
        for part in mapped.parts
    ]
    notes = [
        "Matrices of one shape share their row's time evenly."
        * any(part.predicted_ms for part in mapped.parts),
        *mapped.assumptions,
    ]
    return [
        Heading(f"As operators of {mapped.model.name}"),
        *_excess(mapped),
        Chart(
            "Measured and predicted share of each operator",
            lambda: charts.operators.shares_chart(mapped.parts),
        ),
        Table("model-operators", columns, rows).without_empty_columns(),
        Text(" ".join(note for note in notes if note), muted=True),
    ]


def _excess(mapped: AgainstModel) -> list[Block]:
    predicted = [part for part in mapped.parts if part.predicted_share is not None]
    if not predicted:
        return []
    worst = max(predicted, key=lambda part: part.measured_share - (part.predicted_share or 0))
    unmapped = sum(part.measured_share for part in mapped.parts if part.name == UNMAPPED)
    rest = f"{percent(unmapped)} of the time is not mapped to the model." if unmapped else ""
    claim = "None of the model's operators takes much more of the step than it should."
    excess = worst.measured_share - (worst.predicted_share or 0)
    if excess >= LEAST_EXCESS_SHARE:
        measured, should = percent(worst.measured_share), percent(worst.predicted_share)
        claim = f"{worst.name}: {measured} of the step, where it should take {should}."
    return [Text(claim, lead=rest) if unmapped > max(excess, LEAST_EXCESS_SHARE) else Text(rest, lead=claim)]


def _total_change(changes: ProfileChanges) -> str:
    times = f"{spell_time(changes.new_ms)} against {spell_time(changes.base_ms)}"
    return f"The new profile takes {spell_ratio(changes.new_ms / changes.base_ms)} as long: {times}."


def _cause_of_change(changes: ProfileChanges) -> str:
    def spelled(row: OperatorChange) -> str:
        verb, times = "adds" if row.added_ms > 0 else "saves", ""
        if row.base_ms and row.new_ms:
            times = f" ({spell_ratio(row.new_ms / row.base_ms)} as long)"
        return f"{_named(row)} {verb} the most, {spell_time(abs(row.added_ms))}{times}."

    least_ms = LEAST_CHANGE * min(changes.base_ms, changes.new_ms)
    large = [row for row in changes.rows if abs(row.added_ms) >= least_ms] or changes.rows[:1]
    first_of_each_sign = {row.added_ms > 0: row for row in reversed(large) if row.added_ms}
    return " ".join(spelled(row) for row in large if row in first_of_each_sign.values())
