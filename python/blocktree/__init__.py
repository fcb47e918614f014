"""A simulator in which block diagrams and behavior trees are one thing."""

import copyreg

from ._batch import Batch
from ._details import ErrorDetail, Location
from ._model import Model, TestReport, load, parse
from ._native import VERSION, Error, ModelError, RunError, Status
from ._recipe import Options
from ._simulation import Simulation, Snapshot
from ._sweep import SweepTable, sweep
from ._table import Table
from ._trace import Trace

RUNNING = Status.RUNNING
SUCCESS = Status.SUCCESS
FAILURE = Status.FAILURE

# A function that names one of these may be sent to a worker.
copyreg.pickle(Status, lambda status: (getattr, (Status, repr(status).removeprefix("Status."))))

__version__ = VERSION
__all__ = [
    "FAILURE",
    "RUNNING",
    "SUCCESS",
    "Batch",
    "Error",
    "ErrorDetail",
    "Location",
    "Model",
    "ModelError",
    "Options",
    "RunError",
    "Simulation",
    "Snapshot",
    "Status",
    "SweepTable",
    "Table",
    "TestReport",
    "Trace",
    "load",
    "parse",
    "sweep",
]
