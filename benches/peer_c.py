"""Turns a model into C that takes fixed steps, tuned for this processor."""

import ast
import ctypes
import platform
from collections.abc import Callable
from pathlib import Path

import numpy as np
from equations import FUNCTIONS, Floats, Model
from timing import WORKLOADS, child

TUNED = ["-O3", "-march=native", "-ffast-math", "-fopenmp-simd", "-fPIC"]
if platform.machine() == "x86_64":
    TUNED.append("-mprefer-vector-width=512")
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


class Translation:
    """Expressions as C. Draws and the one transport delay need `method: euler`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.delay = 1
        # The draws and lookups so far, each of which has a stream or a hint of its own.
        self.sites = 0

    def __call__(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int(value) | float(value)):
                return repr(float(value))
            case ast.Name(name):
                return f"{name}_"
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self(operand)})"
            case ast.BinOp(left, ast.Pow(), right):
                return f"pow({self(left)}, {self(right)})"
            case ast.BinOp(left, operator, right):
                return f"({self(left)} {OPERATORS[type(operator)]} {self(right)})"
            case ast.Call(ast.Name("noise"), [std]):
                self.sites += 1
                return f"({self(std)} * normal(counter + {self.sites} * LANES + l))"
            case ast.Call(ast.Name("lookup"), [x, ast.Name(xs), ast.Name(ys)]):
                self.sites += 1
                count = len(self.model.params[xs])
                return f"lookup({self(x)}, {xs}_, {ys}_, {count}, &hints[{self.sites}][l])"
            case ast.Call(ast.Name("transport_delay"), [x, ast.Constant(float(lag))]):
                self.delay = round(lag / self.model.solver["dt"])
                return f"exchange(&ring[row % DELAY][l], {self(x)})"
            case ast.Call(ast.Name(name), [x]) if name in FUNCTIONS:
                return f"{name}({self(x)})"
        raise SystemExit(f"the peer in C has nothing for `{ast.unparse(node)}`")


def macros(model: Model, free: list[str], lanes: int) -> dict[str, object]:
    c = Translation(model)
    constants = []
    for name, value in model.params.items():
        if isinstance(value, list):
            constants.append(f"static const double {name}_[] = {{{str(value)[1:-1]}}};")
        elif name not in free:
            constants.append(f"static const double {name}_ = {value};")
    # What depends only on the time is computed once for all lanes.
    shared = []
    own = [f"double {name}_ = x[{at}][l];" for at, name in enumerate(model.rates)]
    for name, formula in model.signals.items():
        line = f"double {name}_ = {c(formula)};"
        names = {node.id for node in ast.walk(formula) if isinstance(node, ast.Name)}
        if names <= {"t", *FUNCTIONS}:
            shared.append(line)
        else:
            own.append(line)
    own += [f"d[{at}][l] = {c(rate)};" for at, rate in enumerate(model.rates.values())]
    return {
        "CONSTANTS": " ".join(constants),
        "PARAMS": " ".join(f"double {name}_ = given[{at}][l];" for at, name in enumerate(free)),
        "INITIAL": " ".join(f"x[{at}][l] = {c(x)};" for at, x in enumerate(model.initial)),
        "SHARED": " ".join(shared),
        "RATES": " ".join(own),
        "STATES": len(model.rates),
        "FREE": len(free),
        "LANES": lanes,
        "DELAY": c.delay,
        "STEPS": model.steps,
        "H": model.solver["dt"],
        "EULER": int(model.solver.get("method") == "euler"),
    }


def library(source: Path) -> ctypes.CDLL:
    built = source.with_suffix(".o")
    linked = source.with_suffix(".so")
    child("cc", *TUNED, "-c", source, "-o", built)
    # Linking with -ffast-math would change how all of Python treats subnormal numbers.
    child("cc", "-shared", built, "-o", linked, "-lm")
    return ctypes.CDLL(str(linked))


def in_c(model: Model, free: list[str], lanes: int) -> Callable[[Floats, int], Floats]:
    """Takes the free params' values by run, and gives every Nth row by state and run."""
    lines = [f"#define {name} {value}\n" for name, value in macros(model, free, lanes).items()]
    source = model.path.with_suffix(".c")
    source.write_text("".join(lines) + (WORKLOADS / "races" / "fixed_step.c").read_text())
    simulate = library(source).simulate
    array = np.ctypeslib.ndpointer(np.float64, flags="C")
    simulate.argtypes = [ctypes.c_long, ctypes.c_long, array, array]

    def rows(values: Floats, every: int) -> Floats:
        runs = values.shape[1]
        out = np.empty((model.steps // every, len(model.rates), runs))
        simulate(runs, every, values, out)
        return out

    return rows


def ends_in_c(model: Model, values: Floats) -> Callable[[], Floats]:
    """The last value of the first state, for each value of `k`."""
    rows = in_c(model, ["k"], lanes=32)
    return lambda: rows(values[None], model.steps)[0, 0]
