"""What a log's figures say of its speculative decoding: whether it pays, and which draft length would be best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from estimator.deployment import Deployment
from estimator.explanation import draft_assumptions
from estimator.plan import plan_for
from estimator.speculation import (
    AS_GOOD,
    LONGEST_CHAIN,
    MOST_DRAFT_TOKENS,
    SLOW_DRAFTER_STEPS,
    Drafts,
    Payoff,
    method_named,
    payoff,
)
from estimator.workload import Workload
from roofwatch.diagnose.findings import Finding, advise
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.wording import counted, percent

DRAFT_COLUMNS = ("draft_acceptance", "accept_length", "drafted_share", "draft_method")
DRAFTING_GAIN, POOR_DRAFTING = "drafting-gain", "poor-drafting"
LEAST_GAIN = 1.05
USUAL_ACCEPTANCE = 0.7  # gives the draft's length where the log has only the mean length


def logged_drafts(figures: Mapping[str, Any]) -> Drafts | None:
    """Takes one measurement's DRAFT_COLUMNS, or arrays of several with one method. It needs a mean length."""
    acceptance, length, share = (np.asarray(figures[name], float) for name in DRAFT_COLUMNS[:3])
    if np.isnan(length).any():
        return None
    accepted = length - 1
    tokens = np.where(
        _shows_length(figures), accepted / np.fmax(acceptance, 1e-9), np.ceil(accepted / USUAL_ACCEPTANCE)
    )
    tokens = np.maximum(np.clip(tokens, 1, MOST_DRAFT_TOKENS), accepted)
    method = method_named(np.ravel(figures["draft_method"])[0] or "")
    return Drafts(method, tokens[()], (accepted / tokens)[()], np.fmin(share, 1)[()])


def _shows_length(figures: Mapping[str, Any]) -> Any:
    """The draft's length is the accepted tokens over the acceptance, unless too few were accepted to tell."""
    acceptance, length = (np.asarray(figures[name], float) for name in DRAFT_COLUMNS[:2])
    return (acceptance > 0) & (length >= 1.05)


def verdict_on(*payoffs: Payoff) -> str:
    """Follows "Drafting". It is sure only where the whole range agrees."""
    if all(one.pays for one in payoffs):
        return "pays"
    if all(one.pays is False for one in payoffs):
        return "does not pay"
    if all(one.gain > 1 for one in payoffs):
        return "probably pays"
    return "may or may not pay" if any(one.gain > 1 for one in payoffs) else "probably does not pay"


def best_length(payoffs: Sequence[Payoff], drafts: Drafts, runtime: str | None) -> str:
    """Gives a sentence that holds for all the payoffs, which are those of the drafters that it could be."""
    if all(one.best_gain < LEAST_GAIN for one in payoffs):
        return advise(runtime, "", "No draft length gains much at this acceptance, so turn it off{no-draft}.")
    in_use, usual = round(float(drafts.tokens)), payoffs[0]
    is_ngram = drafts.drafter == "ngram" or (drafts.drafter is None and in_use > LONGEST_CHAIN)
    flag = advise(runtime, "", "{ngram-tokens}" if is_ngram else "{draft-tokens}")
    shortest, longest = (pick(one.best_tokens for one in payoffs) for pick in (min, max))
    if shortest <= in_use <= longest or any(one.gain >= AS_GOOD * one.best_gain for one in payoffs):
        return f"A draft of {counted(in_use, 'token')} is about the best length{flag}."
    if shortest < longest:
        return f"A draft of {shortest} to {longest} tokens would be best{flag}: the cheaper the drafter, the longer."
    best = counted(longest, "token") + " or more" * (longest == usual.longest_tried)
    return f"A draft of {best} would be best{flag}, at about {usual.best_gain:.2f} times the speed without."


def payoffs_of(identity: Identity, deployment: Deployment, steps: Workload, drafts: Drafts) -> list[Payoff]:
    """Gives that of the drafter or, where it is not known, those of a usual and a slow one."""
    each = [drafts] if drafts.drafter else [drafts, replace(drafts, drafter=SLOW_DRAFTER_STEPS)]
    return [payoff(plan_for(deployment), steps, one, identity.calibration) for one in each]


def length_advice(identity: Identity, payoffs: Sequence[Payoff], figures: Mapping[str, Any]) -> str:
    """It is empty where the log does not show how long the drafts were, or they were trees."""
    drafts = logged_drafts(figures)
    if drafts and drafts.drafter == "mtp" and round(float(drafts.tokens)) > LONGEST_CHAIN:
        return ""
    return best_length(payoffs, drafts, identity.setup.runtime) if drafts and _shows_length(figures) else ""


def gain_finding(
    identity: Identity,
    deployment: Deployment,
    steps: Workload,
    figures: Mapping[str, Any],
    share_of_expected: float,
) -> Finding:
    """Words what is predicted for the logged acceptance. One log cannot measure the gain, as it has no run without."""
    drafts = logged_drafts(figures)
    assert drafts is not None
    payoffs = payoffs_of(identity, deployment, steps, drafts)
    usual, batch = payoffs[0], round(steps.sequences[0])
    has_acceptance = figures["draft_acceptance"] is not None and figures["draft_acceptance"] >= 0
    accepted = f", with {percent(figures['draft_acceptance'])} accepted" if has_acceptance else ""
    is_belied = usual.gain > 1 > usual.gain * share_of_expected
    verdict = "may not pay" if is_belied else verdict_on(*payoffs)
    message = (
        f"Drafting {verdict}{f' in a batch of {batch:,}' * (batch > 1)}: a pass gives "
        f"{drafts.tokens_per_pass:.2f} tokens{accepted}, which should make decode about {usual.gain:.2f} times as "
        f"fast as without ({usual.gain_low:.2f} to {usual.gain_high:.2f})."
    ) + " Yet it is no faster than is expected without." * is_belied
    next_step = "To measure the gain, run the same prompts without it{no-draft}."
    return Finding(
        rule=DRAFTING_GAIN,
        severity="info",
        subject=identity.title,
        message=f"{message} {length_advice(identity, payoffs, figures)}".strip(),
        next_step=advise(identity.setup.runtime, "", next_step),
        caveats=(*identity.caveats, *draft_assumptions(plan_for(deployment), drafts)),
        lost_s=0,
    )
