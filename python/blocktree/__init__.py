"""A simulator in which block diagrams and behavior trees are one thing."""

from ._details import ErrorDetail, Location
from ._model import Model, Options, Trace, load, parse
from ._native import VERSION, Error, ModelError, RunError, Snapshot
from ._simulation import Simulation
from ._sweep import SweepTable, sweep
from ._table import Table

__version__ = VERSION
__all__ = [
    "Error",
    "ErrorDetail",
    "Location",
    "Model",
    "ModelError",
    "Options",
    "RunError",
    "Simulation",
    "Snapshot",
    "SweepTable",
    "Table",
    "Trace",
    "load",
    "parse",
    "sweep",
]
