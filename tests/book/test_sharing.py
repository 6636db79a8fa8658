"""Work that pages share, or hand to workers, gives what doing it directly would."""

import os

import pytest
from numpy.testing import assert_array_equal

import recal
from paper.learners import first_repeats
from paper.simulation import noise_floors
from paper.workers import in_parallel
from recal.advice.rule import noise_floor
from recal.study.grid import resolve_learner
from recal.study.holdout import predict_holdout
from recal.study.splits import Nested


def test_the_first_repeats_are_those_of_a_shorter_run():
    pima, learner = recal.load_cohort("pima"), resolve_learner("logistic")
    short, long = (
        predict_holdout(learner, pima, Nested().draw(pima, 50, range(count), seed=0))
        for count in (3, 7)
    )
    for name, values in vars(first_repeats(long, 3)).items():
        assert_array_equal(values, getattr(short, name), err_msg=name)


def test_the_shared_floor_is_the_rules():
    floors = noise_floors((25,))
    assert floors["isotonic"][25] == pytest.approx(noise_floor(25))
    assert 0 < floors["platt"][25] < floors["isotonic"][25]


def test_workers_keep_the_order_and_have_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    found = in_parallel(lambda n: (n, os.environ["OMP_NUM_THREADS"]), [(n,) for n in range(9)])
    assert found == [(n, "1") for n in range(9)]
