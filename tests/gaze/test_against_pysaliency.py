"""pysaliency is not a dependency; install it beside gazecast to run these."""

import numpy as np
import pytest

from gazecast.gaze import metrics

pysaliency = pytest.importorskip("pysaliency")


@pytest.fixture(params=["smooth", "ties"])
def case(request):
    """Two pictures' gaze, and a pysaliency model that gives one map for both."""
    random = np.random.default_rng(1)
    values = random.random((30, 40)) ** 3 + 0.01
    values = np.ceil(values * 6) if request.param == "ties" else values
    rows, columns = np.unravel_index(random.choice(1200, 60, False, values.ravel() / values.sum()), values.shape)

    class Fixed(pysaliency.SaliencyMapModel):
        def _saliency_map(self, stimulus):
            return values

    stimuli = pysaliency.Stimuli([random.random(values.shape) for _ in range(2)])
    picture = np.repeat([0, 1], 30)
    fixations = pysaliency.Fixations.create_without_history(columns.astype(float), rows.astype(float), picture)
    return values, (rows[:30], columns[:30]), (rows[30:], columns[30:]), Fixed(), stimuli, fixations


def test_metrics_of_two_maps(case):
    from pysaliency.metrics import CC, SIM, MIT_KLDiv

    values, target = case[0], np.random.default_rng(2).random(case[0].shape) ** 6
    for ours, theirs in ((metrics.cc, CC), (metrics.sim, SIM), (metrics.kl, MIT_KLDiv)):
        assert ours(values, target) == pytest.approx(theirs(values, target), abs=1e-9)


def test_metrics_of_points(case):
    values, points, others, model, stimuli, fixations = case
    assert metrics.nss(values, points) == pytest.approx(model.NSSs(stimuli, fixations)[:30].mean())
    assert metrics.auc(values, points) == pytest.approx(model.AUCs(stimuli, fixations, "uniform")[:30].mean())
    shuffled = model.AUCs(stimuli, fixations, "shuffled")[:30].mean()
    assert metrics.shuffled_auc(values, points, others) == pytest.approx(shuffled)
    judd = model.AUC_per_image(stimuli, fixations, nonfixations="unfixated", thresholds="fixations")[0]
    assert metrics.auc_judd(values, points) == pytest.approx(judd)


def test_information_gain(case):
    values, points, _, _, stimuli, fixations = case

    class Density(pysaliency.Model):
        def _log_density(self, stimulus):
            return np.log(values / values.sum())

    theirs = Density().information_gains(stimuli, fixations, baseline_model=pysaliency.UniformModel())[:30].mean()
    assert metrics.information_gain(values, points, np.ones(values.shape)) == pytest.approx(theirs)
