import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from gazecast.gaze.importing.fixations import NO_FIXATION, find_fixations


def find(time_s, x, y):
    return find_fixations(time_s, x, y, dispersion=20, shortest_s=0.08)


@given(st.lists(st.floats(0.15, 3), min_size=1, max_size=6), st.sampled_from([30, 60, 250, 1000]), st.integers(0, 99))
def test_noisy_fixations_are_recovered_at_any_rate(durations_s, rate, seed):
    truth = np.repeat(np.arange(len(durations_s)), [round(duration * rate) for duration in durations_s])
    noise = np.random.default_rng(seed).uniform(-5, 5, (2, len(truth)))
    assert find(np.arange(len(truth)) / rate, truth * 100 + noise[0], noise[1]).tolist() == truth.tolist()


def test_pursuit_becomes_a_chain_that_stays_near_the_eye():
    time_s = np.arange(500) / 250
    x = time_s * 100
    found = find(time_s, x, 0 * x)
    assert (found != NO_FIXATION).mean() > 0.95
    assert max(np.ptp(x[found == number]) for number in range(found.max() + 1)) <= 20


@pytest.mark.parametrize(("gap_s", "fixations"), [(0.05, 1), (0.2, 2)])
def test_a_blink_ends_a_fixation_and_a_short_loss_does_not(gap_s, fixations):
    time_s = np.arange(60) / 100 + np.repeat([0, gap_s], 30)
    assert set(find(time_s, np.zeros(60), np.zeros(60))) == set(range(fixations))


def test_a_spike_is_bridged_and_a_saccade_left_out():
    x = np.r_[np.zeros(20), 300, np.zeros(20), 50, 100, 150, np.full(20, 200)]
    assert find(np.arange(64) / 100, x, 0 * x).tolist() == [0] * 41 + [NO_FIXATION] * 3 + [1] * 20


def plain_fixations(points, taps, fewest):
    """I-DT as it is published, one sample at a time."""
    points = median_filter(points, (1, taps), mode="nearest")
    found, first = np.full(points.shape[1], NO_FIXATION), 0
    while first < len(found):
        stop = first
        while stop < len(found) and np.ptp(points[:, first : stop + 1], axis=1).max() <= 20:
            stop += 1
        if is_fixation := stop - first >= fewest:
            found[first:stop] = found.max() + 1
        first = stop if is_fixation else first + 1
    return found


@pytest.mark.parametrize(("rate", "taps", "count"), [(25, 3, 301), (250, 5, 1000), (600, 13, 8501), (250, 5, 20)])
@pytest.mark.parametrize("drift", [0.3, 2])
def test_the_runs_are_those_of_the_plain_algorithm(rate, taps, count, drift):
    rng = np.random.default_rng(count)
    steps = rng.normal(0, drift, (2, count)) + rng.normal(0, 40, (2, count)) * (rng.random(count) < 2 / rate)
    points = steps.cumsum(axis=1).round()
    expected = plain_fixations(points, taps, round(0.08 * rate))
    assert find(np.arange(count) / rate, *points).tolist() == expected.tolist()
