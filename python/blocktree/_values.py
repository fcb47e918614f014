"""Values on their way to the native part, and back."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Element = TypeVar("Element", bound=np.generic)


def read_only(copy: NDArray[Element]) -> NDArray[Element]:
    """A write into a copy of a run's values would be lost, and so must raise."""
    copy.flags.writeable = False
    return copy


def _spread(values: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        message = f"a value of the shape {values.shape} does not fit the shape {tuple(shape)}"
        raise ValueError(message) from None


def as_floats(value: object) -> NDArray[np.float64] | None:
    """None unless it is all numbers, in lists of equal lengths."""
    try:
        values = np.asarray(value)
    except ValueError:
        return None
    return values.astype(float) if values.dtype.kind in "biuf" else None


def spread_numbers(value: object, shape: Sequence[int]) -> NDArray[np.float64]:
    if np.asarray(value).dtype.kind in "USc":
        raise TypeError(f"this takes real numbers, not {value!r}")
    return np.array(_spread(np.asarray(value, float), shape), order="C")


def spread_symbols(value: object, shape: Sequence[int]) -> list[str]:
    return [str(symbol) for symbol in _spread(np.asarray(value), shape).flat]
