"""The search for a step, and the rule that ends a comparison, on constructed noise."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from roofwatch.stats.bisection import Bisection, Pair
from roofwatch.stats.paired import looks_up_to, paired_change


def search(costs, draw, noise=0.03, broken=()):
    def loss(earlier, later):
        return costs[later] - costs[earlier] + draw.gauss(0, noise) + draw.choice([0.5, -0.5, *[0] * 18])

    bisection = Bisection(len(costs) - 1, [loss(0, -1) for _ in range(6)])
    while (pair := bisection.next_pair()) and len(bisection.pairs) < 60:
        if unbuilt := set(pair) & set(broken):
            bisection.skipped |= unbuilt
        else:
            bisection.add(Pair(*pair, loss(*pair)))
    return bisection.found()


@given(st.integers(1, 200), st.integers(1, 200), st.integers(0, 999))
def test_a_step_is_found_among_throttled_runs(before, after, seed):
    assert search([0] * before + [0.2] * after, random.Random(seed))[:2] == (before - 1, before)


def test_commits_that_do_not_build_widen_the_answer_only_beside_the_step():
    costs = [0] * 10 + [0.2] * 10
    assert search(costs, random.Random(0), broken=[5, 9, 10, 14])[:2] == (8, 11)
    assert search(costs, random.Random(0), broken=[5, 8, 11, 14])[:2] == (9, 10)


def test_a_gradual_slowdown_blames_no_commit():
    found = search(np.linspace(0, 0.2, 40), random.Random(0), noise=0.01)
    assert (found.own_loss, found.bad - found.good > 15) == (None, True)


def test_looking_again_and_again_gives_few_false_verdicts():
    looks, draws = looks_up_to(30), np.random.default_rng(0).normal(0, 0.05, (1000, 30))
    assert looks == [4, 6, 10, 16, 24, 30]
    changes = ([paired_change(own[:look], len(looks)) for look in looks] for own in draws)
    assert 10 < sum(any(abs(one.change) > one.margin for one in own) for own in changes) < 50
