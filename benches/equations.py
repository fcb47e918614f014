"""A race's model file, as blocktree's input and as equations from which the peers are made.

So such a file has plain numbers and lists as params, and gives each signal but an integrator before
its use. A sweep varies the param `k`, and compares the result `end`, which is the first integrator.
"""

import ast
import io
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from timing import child

Floats = NDArray[np.float64]

FUNCTIONS = ["sin", "cos", "tan", "tanh", "exp", "log", "sqrt"]
# Recording every so many rows leaves only the first and the last.
ONLY_THE_ENDS = 2**40


def spread(runs: int) -> Floats:
    """The values of `k` in a sweep."""
    return 0.75 + 0.5 / runs * np.arange(runs, dtype=np.float64)


class Model:
    def __init__(self, path: Path, binary: Path) -> None:
        """The model's folder must be one in which files can be made."""
        self.path = path
        self.binary = binary
        document = yaml.safe_load(path.read_text())
        self.solver: dict[str, Any] = document.get("solver", {})
        self.params: dict[str, Any] = document.get("params", {})
        self.signals: dict[str, ast.expr] = {}
        self.rates: dict[str, ast.expr] = {}
        self.initial: list[ast.expr] = []
        for name, text in document["signals"].items():
            match ast.parse(text.replace("^", "**"), mode="eval").body:
                case ast.Call(ast.Name("integrator"), [rate], settings):
                    self.rates[name] = rate
                    self.initial.append(settings[0].value if settings else ast.Constant(0))
                case formula:
                    self.signals[name] = formula

    @property
    def until(self) -> float:
        return float(self.solver["until"])

    @property
    def steps(self) -> int:
        return round(self.until / float(self.solver["dt"]))

    def command(self, verb: str, *flags: object) -> str:
        return child(self.binary, verb, self.path, "--threads", 1, *flags)[1]

    def ends(self, *flags: object) -> Floats:
        """The first row and the last, without their times."""
        trace = self.command("run", "--csv", "-", "--every", ONLY_THE_ENDS, *flags)
        return np.loadtxt(io.StringIO(trace), delimiter=",", skiprows=1, ndmin=2)[:, 1:]

    def sweep(self, runs: int, *flags: object) -> str:
        values = spread(runs)
        step = values[1] - values[0]
        vary = f"k={values[0]}:{values[-1]}:{step}"
        return self.command("sweep", "--csv", "-", "--vary", vary, *flags)
