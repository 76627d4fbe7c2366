"""Weights for a blend of models, from their past out-of-sample errors.

`errors` is (member, issue, lead, series), laid out as for calibration.
"""

import numpy as np
from scipy.optimize import nnls

from iceblink.models.arrays import Floats
from iceblink.models.baselines import ratio
from iceblink.models.calibration import lead_kernel, season

OTHER_SEASONS = 0.5
LEAD_WIDTH = 0.3
SUM_TO_ONE = 1e3


def blend_weights(errors: Floats, first_month: int, shrinkage: float = 0.05) -> Floats:
    """(issue season, lead, member): not negative, summing to one, with the least squared error.

    Series count equally whatever their size. Members err alike, so their best weights are
    ill-determined: `shrinkage`, as a share of the squared error, draws them towards equal ones.
    """
    members, issues, leads, _ = errors.shape
    complete = np.isfinite(errors).all(axis=0)
    errors = np.where(complete, errors, 0.0)
    typical = np.sqrt(ratio((errors**2).mean(axis=0).sum(axis=0), complete.sum(axis=0), 0.0))
    errors = ratio(errors, typical, 0.0).transpose(2, 0, 1, 3)
    seasons = season(first_month + np.arange(issues))
    parts = (errors[:, :, seasons == part].reshape(leads, members, -1) for part in range(4))
    products = np.array([part @ part.swapaxes(1, 2) for part in parts])
    products = (1 - OTHER_SEASONS) * products + OTHER_SEASONS * products.sum(axis=0)
    products = np.einsum("kl,slij->skij", lead_kernel(leads, LEAD_WIDTH), products)
    return np.array([[_least_squares(cell, shrinkage) for cell in part] for part in products])


def blend(forecasts: Floats, weights: Floats) -> Floats:
    """Combine (member, ..., lead, series) with (..., lead, member).

    A member that is NaN is left out and the others share its weight.
    """
    # The small term leaves a forecast when only members without weight are left.
    shares = (np.moveaxis(weights, -1, 0)[..., None] + 1e-9) * np.isfinite(forecasts)
    return ratio((shares * np.nan_to_num(forecasts)).sum(axis=0), shares.sum(axis=0))


def _least_squares(products: Floats, shrinkage: float) -> Floats:
    members = len(products)
    relative = ratio(products, np.asarray(products.diagonal().mean()), 0.0)
    root = np.linalg.cholesky(relative + (shrinkage + 1e-9) * np.eye(members)).T
    system = np.vstack([root, np.full(members, SUM_TO_ONE)])
    weights, _ = nnls(system, np.append(np.zeros(members), SUM_TO_ONE))
    return np.asarray(weights / weights.sum())
