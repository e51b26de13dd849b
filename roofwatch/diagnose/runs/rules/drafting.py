"""Speculative decoding costs more than it saves, or else what it gains."""

from dataclasses import replace
from typing import Any

import numpy as np

from estimator.plan import plan_for
from estimator.speeds import speeds_of
from estimator.workload import Floats, Mask, Phase
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.drafting import (
    DRAFT_COLUMNS,
    DRAFTING_GAIN,
    POOR_DRAFTING,
    gain_finding,
    length_advice,
    payoffs_of,
)
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.predictions import CEILING_TOLERANCE, SPEEDS, covering
from roofwatch.diagnose.runs.rules.advice import advise_for
from roofwatch.diagnose.runs.rules.base import RunRule, typical
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import figure, percent, rate

POOR_ACCEPTANCE = 0.3  # under this, a draft of several tokens yields under half a token


class PoorDrafting(RunRule):
    """Too few drafted tokens are accepted to pay, and decode is under the range of runs without drafts."""

    name = POOR_DRAFTING
    phase_name = "decode"

    def fires(self, run_set: RunSet) -> Mask:
        return _is_poor(run_set)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return fired & (run_set.decode.tps < _without_drafts(run_set)["alarm_tps"])

    def accounts_for(self, run_set: RunSet, fired: Mask, phase_name: Phase | None) -> Mask:
        return self.alarms(run_set, fired)

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        decode, identity, plain = run_set.decode, run_set.identity, _without_drafts(run_set)
        row = typical(rows, decode.tps)
        tps, acceptance, drafts = (
            decode.tps[row],
            run_set.columns["draft_acceptance"][row],
            run_set.drafts(row),
        )
        if np.isnan(acceptance):
            message = (
                f"Speculative decoding had a mean length of only {run_set.columns['accept_length'][row]:.2f}"
            )
        else:
            only = "only " * bool(acceptance < POOR_ACCEPTANCE)
            message = f"Speculative decoding had {only}{percent(acceptance)} of its drafted tokens accepted"
        if not np.isnan(plain["expected_tps"][row]):
            usual = f"{figure(plain['expected_low_tps'][row])} to {figure(plain['expected_high_tps'][row])}"
            message += f", and runs at {rate(tps)}, where {usual} is expected without it"
        likely = "Drafting and checking the rejected tokens costs more than the accepted ones save."
        advice = ""
        if drafts and identity.deployment:
            payoffs = payoffs_of(identity, identity.deployment, run_set.workload(decode, row), drafts)
            advice = length_advice(identity, payoffs, _figures(run_set, row))
            if decode.slow[row]:
                expected = rate(decode.expected_tps[row])
                likely += f" That is not all: even with such drafts, about {expected} is expected."
        fewer = "If that is faster, leave it off or draft fewer tokens{draft-tokens}."
        step = f"Run the same prompt without it{{no-draft}}. {advice or fewer}"
        return Finding(
            rule=self.name,
            subject=identity.title,
            ids=run_set.ids(row),
            message=f"{message}.",
            likely_cause=likely,
            next_step=advise_for(run_set, self.name, step),
            caveats=run_set.caveats(decode, row),
            lost_s=float(np.sum(decode.seconds_lost(plain["expected_tps"])[rows])),
        )


class DraftingGain(RunRule):
    name = DRAFTING_GAIN
    phase_name = "decode"

    def fires(self, run_set: RunSet) -> Mask:
        """The prediction says nothing of a run that is slow, or above its ceiling."""
        decode = run_set.decode
        is_described = ~decode.slow & (decode.tps <= CEILING_TOLERANCE * decode.ceiling_tps)
        return _is_modelled(run_set) & is_described & ~_is_poor(run_set)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return run_set.no_runs()

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        row, identity = typical(rows, run_set.columns["accept_length"]), run_set.identity
        decode, drafts = run_set.decode, run_set.drafts(row)
        assert identity.deployment is not None
        assert drafts is not None
        steps, share = run_set.workload(decode, row), float(decode.tps[row] / decode.expected_tps[row])
        finding = gain_finding(identity, identity.deployment, steps, _figures(run_set, row), share)
        passes, expected, ceiling = (
            figure(float(tps[row] / drafts.tokens_per_pass))
            for tps in (decode.tps, decode.expected_tps, decode.ceiling_tps)
        )
        evidence = (
            f"It makes {passes} passes a second. About {expected} are expected, and the ceiling is {ceiling}."
        )
        return replace(finding, ids=run_set.ids(row), evidence=(evidence,))


def _figures(run_set: RunSet, row: int) -> dict[str, Any]:
    return {name: run_set.columns[name][row] for name in DRAFT_COLUMNS}


def _is_modelled(run_set: RunSet) -> Mask:
    return run_set.decode.judged & run_set.has_accept_length & bool(run_set.identity.deployment)


def _without_drafts(run_set: RunSet) -> dict[str, Floats]:
    """Gives decode's speeds by name. Those of a run with no mean length leave out its drafts already."""
    decode, identity = run_set.decode, run_set.identity
    speeds = {name: np.where(run_set.has_accept_length, np.nan, getattr(decode, name)) for name in SPEEDS}
    if (rows := np.flatnonzero(_is_modelled(run_set))).size:
        work = run_set.workload(decode, rows)
        plain = covering(
            [speeds_of(plan_for(one), work, identity.calibration) for one in identity.deployments]
        )
        for name, values in speeds.items():
            values[rows] = getattr(plain, name)
    return speeds


def _is_poor(run_set: RunSet) -> Mask:
    """Where the gain cannot be predicted, the acceptance alone decides."""
    if not run_set.speculative.any():
        return run_set.no_runs()
    decode, plain = run_set.decode, _without_drafts(run_set)
    loses = np.where(
        _is_modelled(run_set),
        decode.expected_tps < plain["expected_tps"],
        run_set.columns["draft_acceptance"] < POOR_ACCEPTANCE,
    )
    is_poor: Mask = decode.judged & loses & ~(decode.tps >= plain["expected_low_tps"])
    return is_poor
