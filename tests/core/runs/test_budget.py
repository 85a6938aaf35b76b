import itertools
import time

import pytest

from darkloom.errors import DarkloomError
from darkloom.runs.request import Settings
from darkloom.runs.worker.budget import Budget, Clock


def simulate(settings, step_s, validation_s, batches=11):
    """When each validation would finish. It slows down with the steps, from `validation_s`."""
    budget = Budget(settings, batches)
    step, now, done = 0, 0.0, [(0, 0.0)]
    while budget.fraction(step, now) < 1:
        if budget.validation_is_due((step, now), done[-1]):
            taken_s = validation_s * step_s(now) / step_s(0)
            now += taken_s
            budget.record_validation(taken_s)
            done.append((step, now))
        else:
            taken_s = step_s(now) + (2 if step == 0 else 0)
            step, now = step + 1, now + taken_s
            budget.record_step(taken_s)
    return [*done[1:], (step, now + validation_s * step_s(now) / step_s(0))]


@pytest.mark.parametrize("minutes", [1, 5, 60])
@pytest.mark.parametrize("validation_s", [0.2, 0.7])
def test_a_timed_run_ends_on_time_though_the_machine_slows(minutes, validation_s):
    seconds = 60 * minutes
    moments = simulate(
        Settings(minutes=minutes), lambda now: 0.2 + 0.4 * now / seconds, validation_s
    )
    assert moments[-1][1] == pytest.approx(seconds, abs=1)
    assert 3 <= len(moments) <= 50
    assert sum(validation_s * (1 + 2 * now / seconds) for _, now in moments) <= 0.08 * seconds
    assert moments[0][1] < 15


def test_a_run_of_fixed_steps_validates_at_the_same_steps_on_any_machine():
    slow = simulate(Settings(steps=500), lambda now: 3.0, 0.1)
    fast = simulate(Settings(steps=500), lambda now: 0.01, 9.0)
    steps = [step for step, _ in slow]
    assert steps == [step for step, _ in fast]
    assert steps[-1] == 500 and len(steps) > 5
    assert all(a < b for a, b in itertools.pairwise(steps))


def test_even_the_shortest_run_takes_a_step():
    assert simulate(Settings(minutes=1e-9), lambda now: 1.0, 1.0)[-1][0] == 1


def test_the_clock_goes_on_from_a_checkpoint_and_skips_pauses(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    clock = Clock(40)
    now[0] += 2
    with clock.stopped():
        now[0] += 500
    now[0] += 3
    assert clock.elapsed_s == 45


@pytest.mark.parametrize(
    "wrong",
    [
        {"minutes": 1, "steps": 1},
        {"minutes": 0},
        {"minutes": float("nan")},
        {"minutes": float("inf")},
        {"steps": 0},
        {"threads": 0},
        {"seed": -1},
    ],
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(DarkloomError, match=f"(?i){next(iter(wrong))}"):
        Settings(**wrong)
