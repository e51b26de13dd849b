"""Two sides, pair by pair, to rows, and to what keeps a gate from passing."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing import matching
from roofwatch.lab.comparing.groups import Group, SideInput
from roofwatch.lab.comparing.matching import Across, Pair
from roofwatch.lab.comparing.missing import Missing, missing_from, missing_metrics, unread_in
from roofwatch.lab.comparing.rows import ComparedPair, beyond_chance, row_of
from roofwatch.lab.comparing.stored_noise import stored_scatter
from roofwatch.lab.metrics import LEAST_STEP_SHARE
from roofwatch.lab.regressions.series import PARAMETER, Series, dimension_title
from roofwatch.lab.selection import Selection
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE, ChangeVerdict
from roofwatch.wording import counted, percent, some_of

VERDICTS: tuple[ChangeVerdict, ...] = ("slower", "unclear", "faster", "same")
MOST_NOTES = 5
MOST_PROMPTS = 16  # in one band, to count as a fixed suite


@dataclass(frozen=True)
class Comparison:
    base: SideInput
    new: SideInput
    min_change: float
    rows: list[ComparedPair]  # regressions first, the worst leading
    unmatched: list[tuple[str, Series]]  # each with its side, base or new
    missing: list[Missing]
    warnings: list[str]
    metrics: tuple[str, ...]  # that were asked for
    across_to_try: str | None  # if nothing pairs up

    @property
    def gated_rows(self) -> list[ComparedPair]:
        return [row for row in self.rows if row.series.metric.gates(self.metrics)]

    @property
    def regressed(self) -> bool:
        return any(row.is_worse for row in self.gated_rows)

    @property
    def regressions(self) -> list[str]:
        """Says why the rows trip a gate, in sentences."""
        rows = self.gated_rows
        kinds = {
            "Slower": [row for row in rows if row.judgement.verdict == "slower"],
            "More requests failed": [row for row in rows if row.fails_more_requests],
            "A large loss is not confirmed, so repeat the runs": [
                row for row in rows if row.judgement.needs_repeating
            ],
        }
        return [
            f"{kind}: {some_of([row.series.title for row in own])}." for kind, own in kinds.items() if own
        ]

    @property
    def headline(self) -> str:
        counts = Counter(row.judgement.verdict for row in self.rows)
        verdicts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])
        rows, alone = self.gated_rows, Counter(side for side, _ in self.unmatched)
        to_repeat = sum(row.judgement.needs_repeating for row in rows)
        failed_share = max((row.pair.new.requests.failed_share for row in rows), default=0)
        strays = {
            "stray run": sum(row.judgement.set_aside for row in rows),
            "stray repetition": sum(row.stray_repetitions for row in rows),
        }
        parts = [
            verdicts or "Nothing to compare",
            to_repeat and f"a large loss in {counted(to_repeat, 'row')} needs repeating",
            failed_share and f"{percent(failed_share)} of a load test's requests failed",
            alone["base"] and f"{alone['base']:,} missing from the new side",
            alone["new"] and f"{alone['new']:,} on the new side only",
            *dict.fromkeys(one.in_headline for one in self.missing),
            *(f"{counted(count, noun)} set aside" for noun, count in strays.items() if count),
        ]
        return "; ".join(str(part) for part in parts if part) + "."


def compare(
    base: SideInput,
    new: SideInput,
    stored: Callable[[], Workspace | None],
    across: Across | None = None,
    min_change: float = DEFAULT_MIN_CHANGE,
    metrics: tuple[str, ...] = (),
    in_turn: Callable[[list[ComparedPair]], list[ComparedPair]] | None = None,
) -> Comparison:
    """`stored` is asked for the set-ups' history only if a pair has too few runs to show its own noise.

    `in_turn` judges the rows anew, for sides that were measured in pairs.
    """
    base_groups, new_groups = base.groups(), new.groups()
    if metrics:
        base_groups = [group for group in base_groups if group.series.metric.name in metrics]
        new_groups = [group for group in new_groups if group.series.metric.name in metrics]
    matched = matching.match(base_groups, new_groups, across)
    pairs = [
        pair for pair in matched.pairs if max(pair.base.step_share, pair.new.step_share) >= LEAST_STEP_SHARE
    ]
    pooled, by_prompt = _split_by_prompt(pairs, base, new)
    histories = stored_scatter(pooled, stored, Selection(as_of=base.selection.as_of))
    rows = [row_of(pair, min_change, histories.get(pair.base.series.key)) for pair in pooled]
    rows += [row_of(pair, min_change, None) for pair in by_prompt]
    judge = in_turn or partial(beyond_chance, histories=histories)
    rows = [
        row
        for is_gated in (True, False)
        for row in judge([one for one in rows if one.series.metric.gates(metrics) == is_gated])
    ]
    rows.sort(key=_worst_first)
    warnings, across_to_try = [], None
    if not any(row.series.metric.gates(metrics) for row in rows):
        reason, across_to_try = _why_no_pair(base_groups, new_groups, across, metrics)
        warnings.append(reason)
    if overlapped := base.overlapped() + new.overlapped():
        warnings.append(f"Left out: {counted(overlapped, 'request')} that overlapped with others.")
    if minor := len(matched.pairs) - len(pairs):
        warnings.append(
            f"Left out: {counted(minor, 'operator')} under {LEAST_STEP_SHARE:.0%} of the profile's time."
        )
    missing = [*missing_from(matched, rows, metrics), *missing_metrics(pairs, metrics), *unread_in(base, new)]
    said = {one.message for one in missing}
    notes = [note for note in dict.fromkeys((*base.notes, *new.notes)) if note not in said]
    warnings += notes[:MOST_NOTES]
    if len(notes) > MOST_NOTES:
        warnings.append(f"And {counted(len(notes) - MOST_NOTES, 'more warning')} about these logs.")
    unmatched = [
        (side, group.series)
        for side, groups in (("base", matched.base_only), ("new", matched.new_only))
        for group in groups
        if group.step_share >= LEAST_STEP_SHARE
    ]
    return Comparison(base, new, min_change, rows, unmatched, missing, warnings, metrics, across_to_try)


def _worst_first(row: ComparedPair) -> tuple[object, ...]:
    return VERDICTS.index(row.judgement.verdict), not row.is_worse, -abs(row.slowdown), row.series.title


def _split_by_prompt(pairs: list[Pair], base: SideInput, new: SideInput) -> tuple[list[Pair], list[Pair]]:
    """Where both sides ran the same few prompts, pooling them would pass their lengths off as noise."""
    mixed = [
        pair
        for pair in pairs
        if pair.base.series.metric.name in ("prefill_tps", "ttft_ms")
        and pair.base.series.tokens == pair.new.series.tokens
        and len(set(pair.base.series.tokens or ())) > 1
    ]
    in_base = base.by_prompt([pair.base.series.key for pair in mixed])
    in_new = new.by_prompt([pair.new.series.key for pair in mixed])
    pooled, split = [], []
    for pair in pairs:
        before, after = in_base.get(pair.base.series.key, {}), in_new.get(pair.new.series.key, {})
        if before.keys() == after.keys() and 0 < len(before) <= MOST_PROMPTS:
            split += [Pair(before[tokens], after[tokens], pair.differences) for tokens in before]
        else:
            pooled.append(pair)
    return pooled, split


def _why_no_pair(
    base: list[Group], new: list[Group], across: Across | None, metrics: tuple[str, ...]
) -> tuple[str, str | None]:
    """Gives the reason, and what to compare across, if that would help."""
    base, new = ([group for group in side if group.series.metric.gates(metrics)] for side in (base, new))
    if not base or not new:
        return f"The {'new' if base else 'base'} side holds no figure to compare.", None
    for name, values in matching.dimensions(base, new).items():
        if across is None and matching.match(base, new, Across(name)).pairs:
            differing = f"{dimension_title(name)} ({', '.join(values[:4])})"
            reason = f"The sides differ in {differing}. If that is on purpose, compare across it."
            return reason, name.removeprefix(PARAMETER)
    if across and not across.values:
        reason = f"No runs match across {across.dimension}. If a side has several values, name the two."
        return reason, f"{across.dimension}=BASE_VALUE,NEW_VALUE"
    return "No model, quantisation, machine and workload is on both sides, and no kernel.", None
