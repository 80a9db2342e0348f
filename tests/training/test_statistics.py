"""Hand-worked cases of how `retrain` ranks trees and chooses its result."""

import math

import numpy as np
import pytest
from scipy import stats

from deap_transfer.racing.estimates import difficulty, noise, rank
from deap_transfer.search.result import Gain
from deap_transfer.search.retraining.statistics import choose, lead

NAN, INF = np.nan, np.inf
NOBODY = np.zeros(0), np.zeros(0, int)


def test_a_hard_sample_is_not_held_against_those_who_met_it():
    costs = np.array([[10.0, 16], [20, 26], [30, NAN]])
    assert difficulty(costs, usual=np.array([11.0, 21, 0])).tolist() == [-1, 5]
    assert difficulty(costs).tolist() == [-3, 3]
    totals, counts, estimates = rank(*NOBODY, costs, references=0)
    assert (totals.tolist(), counts.tolist()) == ([26, 46, 33], [2, 2, 1])
    assert estimates.tolist() == [13, 23, 33]


def test_noise_is_what_neither_the_tree_nor_the_sample_explains():
    assert noise(np.array([[10.0, 16], [20, 26]])) == 0
    draws = np.random.default_rng(0).normal(np.arange(99), 2, (99, 99))
    assert noise(draws) == pytest.approx(2, 0.05)


def test_survivors_move_to_the_level_of_the_new_samples():
    # The reference's mean was 10, and the new samples cost it 4 and 8 more: 6 on average.
    # So the other survivor's 12 is now 18, and the offspring's 15 on the easier sample is 17.
    costs = np.array([[14.0, 18], [15, NAN]])
    totals, counts, estimates = rank(np.array([40.0, 24]), np.array([4, 2]), costs, references=1)
    assert (totals.tolist(), counts.tolist()) == ([96, 36, 17], [6, 2, 1])
    assert estimates.tolist() == [16, 18, 17]


def test_a_tree_with_fewer_samples_is_trusted_less():
    # Every residual is 1 or -1, so the standard deviation is put at sqrt(pi / 2).
    costs = np.array([[9.0, 11, 9, 11], [13, 11, 13, 11], [10, NAN, NAN, NAN]])
    spread = math.sqrt(math.pi / 2)
    expected = [10 + spread / 2, 12 + spread / 2, 10 + spread]
    assert rank(*NOBODY, costs, references=0)[2] == pytest.approx(expected)


def test_a_tree_that_lost_to_the_leader_on_every_sample_does_not_pass_it():
    # The first sample is very hard for two references, which says little about the offspring.
    costs = np.array([[0.0, 0], [90, 2], [95, 3], [5, NAN]])
    estimates = rank(np.array([0.0, 8, 9]), np.array([8, 8, 8]), costs, references=3)[2]
    assert estimates.argmin() == 0


def test_a_duplicate_ranks_last_and_keeps_its_record():
    totals, _, estimates = rank(*NOBODY, np.array([[3.0], [9], [3], [5]]), references=0)
    assert (totals.tolist(), estimates.tolist()) == ([3, 9, 3, 5], [3, 9, 9, 5])


@pytest.mark.parametrize("penalty", [1e20, INF])
def test_a_penalty_harms_only_the_tree_that_got_it(penalty):
    costs = np.array([[10.0, 16], [20, 26], [5, penalty]])
    assert rank(*NOBODY, costs, references=0)[2].tolist() == [13, 23, penalty / 2]
    estimates = rank(np.array([5.0, 13]), np.array([1, 1]), costs[[2, 0, 1]], references=2)[2]
    assert estimates[1:].tolist() == [13, 23]


def test_a_lead_is_in_standard_errors():
    zeros = np.zeros(4)
    assert lead(zeros, np.array([1.0, 1, 1, 1])) == 2
    assert lead(zeros, np.array([9.0, 0, 0, 0])) == 1
    assert lead(zeros, np.array([1.0, 2, 3, 1000])) == pytest.approx(10 / math.sqrt(30))
    assert lead(np.array([0, 0, 0, 9.0]), np.ones(4)) == lead(zeros, zeros) == 0
    assert lead(zeros, np.array([0, 0, 0, INF])) == INF


def test_the_old_or_the_smaller_tree_wins_unless_it_is_clearly_worse():
    best, close, poor = costs = np.array([[1.0, 3, 1, 3], [2, 2, 2, 2.1], [5, 5, 5, 5]])
    assert choose(costs, [30, 20, 10], None, 1) == 1
    assert choose(costs, [20, 30, 10], None, 1) == 0
    assert choose(costs, [20, 30, 10], close, 1) == -1
    assert choose(costs, [30, 20, 10], poor, 1) == 1
    assert choose(costs, [30, 20, 10], best + 0.01, 1) == 0


def test_the_gain_has_the_interval_of_the_paired_t_test():
    new, old = np.array([1.0, 2, 4, 3]), np.array([2.0, 5, 4, 7])
    assert Gain.between(new, old) == pytest.approx(
        (2, *stats.ttest_rel(old, new).confidence_interval())
    )
    wider = stats.ttest_rel(old, new).confidence_interval(0.99)
    assert Gain.between(new, old, rivals=5) == pytest.approx((2, *wider))
    assert Gain.between(old, old) == (0, 0, 0)
