"""The valleys of a curve, by Savitzky-Golay derivatives."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from seamline.chunking.semantic.similarity import Scores


@cache
def derivative_weights(window: int, order: int) -> tuple[Scores, Scores]:
    """The weights that give the slope and the curvature of a polynomial fitted to `window`."""
    reach = window // 2
    fit = np.linalg.pinv(np.vander(np.linspace(-1, 1, window), order + 1, increasing=True))
    return fit[1] / reach, 2 * fit[2] / reach**2


def valleys(curve: Scores, window: int, order: int, tolerance: float) -> NDArray[np.bool_]:
    """Where the curve bends upwards and is level, or turns from falling to rising."""
    if len(curve) < window:
        return np.ones(len(curve), bool)
    reach = window // 2
    mirrored = np.concatenate((curve[reach:0:-1], curve, curve[-2 : -reach - 2 : -1]))
    slope, curvature = (np.correlate(mirrored, one) for one in derivative_weights(window, order))
    # A sharp dip has a steep slope on both sides, and may have no level point.
    around = np.concatenate(([np.inf], curve, [np.inf]))
    lowest = (curve < around[:-2]) & (curve <= around[2:])
    return np.asarray((curvature > 0) & ((np.abs(slope) < tolerance) | lowest))
