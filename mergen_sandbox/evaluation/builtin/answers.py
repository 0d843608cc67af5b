"""The statistics that tasks ask for, computed from clean values."""

import numpy as np

from mergen_sandbox.evaluation.builtin.studies import Flags, Floats, Integers, Texts


def first_component_percent(features_by_samples: Floats) -> float:
    centred = features_by_samples - features_by_samples.mean(axis=1, keepdims=True)
    variances = np.linalg.svd(centred, compute_uv=False) ** 2
    return float(100 * variances[0] / variances.sum())


def welch_t(first: Floats, second: Floats) -> float:
    error = np.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    return float((first.mean() - second.mean()) / error)


def log_rank_chi_square(days: Integers, died: Flags, group: Texts | Integers) -> float:
    # One group is left out, since the others determine it.
    member = group == np.unique(group)[1:, None]
    excess, covariance = np.zeros(len(member)), np.zeros((len(member), len(member)))
    for day in np.unique(days[died]):
        at_risk, dying = days >= day, died & (days == day)
        share, deaths, size = member[:, at_risk].mean(axis=1), dying.sum(), at_risk.sum()
        excess += member[:, dying].sum(axis=1) - deaths * share
        covariance += deaths * (size - deaths) / max(size - 1, 1) * (np.diag(share) - np.outer(share, share))
    return float(excess @ np.linalg.solve(covariance, excess))
