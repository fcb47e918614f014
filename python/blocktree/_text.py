"""Writes Python's values in the model language."""

import json
import math
import os
from collections.abc import Iterable, Mapping

import numpy as np


def expression(value: object) -> str:
    """A number or a nested list as an expression. Text is one already."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return value
    if isinstance(value, float) and math.isnan(value):
        raise ValueError("a value is NaN: fill in what is missing")
    if isinstance(value, int | float):
        return repr(value + 0).removesuffix(".0")
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return f"[{', '.join(map(expression, value))}]"
    raise TypeError(f"a value is a number, a list of them or an expression, not {value!r}")


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {expression(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(inner) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if value is None else expression(value)


def document(value: object) -> str:
    """A model or a node as JSON, with a line for each entry, so that errors can point at one."""
    return json.dumps(_plain(value), indent=1, ensure_ascii=False)
