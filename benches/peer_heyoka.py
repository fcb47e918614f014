"""Turns a model into an integrator of heyoka's: Taylor's method, compiled by LLVM."""

import ast
import math
from typing import Any

import heyoka
import numpy as np
from equations import FUNCTIONS, Floats, Model


def evaluate(node: ast.expr, names: dict[str, Any]) -> Any:
    return eval(ast.unparse(node), names)


def in_heyoka(model: Model, tolerance: float, lanes: int = 0) -> tuple[Any, Floats]:
    """An integrator whose one param is `k`, and its initial state. With `lanes` it is a batch."""
    names = {name: getattr(heyoka, name) for name in FUNCTIONS} | model.params
    names |= {name: heyoka.expression(name) for name in model.rates}
    names |= {"t": heyoka.time, "k": heyoka.par[0]}
    for name, formula in model.signals.items():
        names[name] = evaluate(formula, names)
    system = [(names[name], evaluate(rate, names)) for name, rate in model.rates.items()]
    first = np.array([evaluate(x, vars(math) | model.params) for x in model.initial], np.float64)
    if not lanes:
        return heyoka.taylor_adaptive(system, first, tol=tolerance), first
    firsts = np.tile(first[:, None], lanes)
    return heyoka.taylor_adaptive_batch(system, firsts, tol=tolerance), firsts
