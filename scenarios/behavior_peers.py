"""The baselines: the papers' literal recipe and the likelihood on hmmlearn, and Mahalanobis."""

import logging

import numpy as np
from hmmlearn.hmm import GaussianHMM
from numpy.lib.stride_tricks import sliding_window_view

from rim_detector.behavior.fitting import MAX_STEPS, TOLERANCE
from rim_detector.behavior.hellinger import unroll
from rim_detector.behavior.hmm import HMM

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def fitted(samples, states):
    """With our stopping rule, and the faster of hmmlearn's two implementations."""
    options = {"n_iter": MAX_STEPS, "tol": TOLERANCE * len(samples), "implementation": "scaling"}
    return GaussianHMM(states, random_state=0, transmat_prior=1.001, **options).fit(samples)


def by_bic(samples, max_states):
    models = [fitted(samples, states) for states in range(1, max_states + 1)]
    return min(models, key=lambda model: model.bic(samples))


def as_ours(model):
    variances = np.einsum("kff->kf", model.covars_).copy()
    return HMM(model.startprob_, model.transmat_, model.means_, variances)


def literal_score(model, window):
    """H² between the window's samples in its commonest state, and that state's emission."""
    path = model.predict(window)
    state = np.bincount(path).argmax()
    mean, variance = window[path == state].mean(0), window[path == state].var(0) + 1e-5
    nominal = model._covars_[state]
    average = (variance + nominal) / 2
    overlap = np.prod((variance * nominal) ** 0.25 / average**0.5)
    return 1 - overlap * np.exp(-((mean - model.means_[state]) ** 2 / average).sum() / 8)


class Peers:
    """Trained on the same standardised samples as our model, with the same window."""

    def __init__(self, model, values):
        self.model = model
        samples = self._samples(values)
        self.hmm = by_bic(samples, len(model.hmm))
        self.hmm.startprob_ = as_ours(self.hmm).stationary()  # a window may start anywhere
        self.precision = np.linalg.pinv(np.cov(samples.T))
        self.mean_precision = np.linalg.pinv(np.cov(self._windows(values, 1).mean(axis=1).T))

    def online(self, values, stride):
        windows = self._windows(values, stride)
        means = windows.mean(axis=1)
        return {
            "literal recipe": np.array([literal_score(self.hmm, one) for one in windows]),
            "HMM likelihood": -np.array([self.hmm.score(one) for one in windows]),
            "Mahalanobis, samples": (windows @ self.precision * windows).sum(axis=2).mean(axis=1),
            "Mahalanobis, means": (means @ self.mean_precision * means).sum(axis=1),
        }

    def offline(self, values):
        """The paper's distance to a fresh fit; for the others, the mean over the run."""
        scores = {name: one.mean() for name, one in self.online(values, 50).items()}
        observed = fitted(self._samples(values), self.hmm.n_components)
        return scores | {"literal recipe": unroll(as_ours(self.hmm), as_ours(observed)).distance}

    def _samples(self, values):
        return np.nan_to_num(self.model.standardised(values))

    def _windows(self, values, stride):
        windows = sliding_window_view(self._samples(values), self.model.window, axis=0)
        return windows[::stride].transpose(0, 2, 1)
