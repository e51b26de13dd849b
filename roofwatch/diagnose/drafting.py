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
DRAFTING_GAIN = "drafting-gain"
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
    if all(one.best_gain <= 1 for one in payoffs):
        return advise(runtime, "", "No draft length pays at this acceptance, so turn it off{no-draft}.")
    in_use = round(float(drafts.tokens))
    shortest, longest = (pick(one.best_tokens for one in payoffs) for pick in (min, max))
    if shortest <= in_use <= longest or any(one.gain >= AS_GOOD * one.best_gain for one in payoffs):
        return advise(
            runtime, "", f"A draft of {counted(in_use, 'token')} is about the best length{{draft-tokens}}."
        )
    if shortest < longest:
        best = f"{shortest} to {longest} tokens would be best{{draft-tokens}}: the cheaper the drafter, the longer"
        return advise(runtime, "", f"A draft of {best}.")
    usual = payoffs[0]
    or_more = " or more" * (longest == usual.longest_tried)
    best = f"{counted(longest, 'token')}{or_more} would be best{{draft-tokens}}"
    return advise(runtime, "", f"A draft of {best}, at about {usual.best_gain:.2f} times the speed without.")


def payoffs_of(identity: Identity, deployment: Deployment, steps: Workload, drafts: Drafts) -> list[Payoff]:
    """Gives that of the drafter or, where it is not known, those of a usual and a slow one."""
    each = [drafts] if drafts.drafter else [drafts, replace(drafts, drafter=SLOW_DRAFTER_STEPS)]
    return [payoff(plan_for(deployment), steps, one, identity.calibration) for one in each]


def length_advice(identity: Identity, payoffs: Sequence[Payoff], figures: Mapping[str, Any]) -> str:
    """It is empty where the log does not show how long the drafts were."""
    drafts = logged_drafts(figures)
    return best_length(payoffs, drafts, identity.setup.runtime) if drafts and _shows_length(figures) else ""


def gain_finding(
    identity: Identity, deployment: Deployment, steps: Workload, figures: Mapping[str, Any]
) -> Finding:
    """Words what is predicted for the logged acceptance. One log cannot measure the gain, as it has no run without."""
    drafts = logged_drafts(figures)
    assert drafts is not None
    payoffs = payoffs_of(identity, deployment, steps, drafts)
    usual, batch = payoffs[0], round(steps.sequences[0])
    has_acceptance = figures["draft_acceptance"] is not None and figures["draft_acceptance"] >= 0
    accepted = f", with {percent(figures['draft_acceptance'])} accepted" if has_acceptance else ""
    message = (
        f"Drafting {verdict_on(*payoffs)}{f' in a batch of {batch:,}' * (batch > 1)}: a pass gives "
        f"{drafts.tokens_per_pass:.2f} tokens{accepted}, which should make decode about {usual.gain:.2f} times as "
        f"fast as without ({usual.gain_low:.2f} to {usual.gain_high:.2f})."
    )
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
