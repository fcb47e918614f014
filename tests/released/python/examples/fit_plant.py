"""Fits a mass, a spring and a damper to a measured step response, with SciPy."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

import blocktree

GUESS = {"mass": 1.5, "stiffness": 15.0, "damping": 1.0}

model = blocktree.load(
    {
        "solver": {"dt": 0.01, "until": 8},
        "params": GUESS,
        "signals": {
            "x": "integrator(v)",
            "v": "integrator((10 - stiffness * x - damping * v) / mass)",
            "measured": {"table": Path(__file__).with_name("measured.csv"), "column": "position"},
        },
    }
)


def residuals(values: NDArray[np.float64]) -> NDArray[np.float64]:
    # The file has a row for each fifth step.
    trace = model.run(every=5, params=dict(zip(GUESS, values, strict=True)))
    return np.asarray(trace["x"] - trace["measured"])


fit = least_squares(residuals, list(GUESS.values()), bounds=(0.01, 100))
for name, value in zip(GUESS, fit.x, strict=True):
    print(f"{name} = {value:.3f}")
