"""Stepping and steering a run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _native
from ._table import array
from ._text import document

Node = str | Mapping[str, Any]


def _written(node: Node) -> str:
    return node if isinstance(node, str) else document(node)


class Simulation:
    """A run between two steps. Index it by name to read and write its values."""

    def __init__(self, native: _native.Simulation) -> None:
        self._native = native

    @property
    def time(self) -> float:
        """The time of the present row."""
        return self._native.time()

    @property
    def is_finished(self) -> bool:
        """Whether this is the last row, or `stop_when` holds."""
        return self._native.is_finished()

    @property
    def is_at_breakpoint(self) -> bool:
        """Whether a `breakpoint` was met on the present row."""
        return self._native.is_at_breakpoint()

    def step(self) -> None:
        """Goes on to the next row, unless the run is finished."""
        self._native.step()

    def run_until(self, time: float) -> None:
        """Goes on to the last row at or before `time`, or to the end or a `breakpoint`."""
        self._native.run_until(time)

    def __contains__(self, name: str) -> bool:
        try:
            self._native.layout(name)
        except _native.ModelError:
            return False
        return True

    def __getitem__(self, name: str) -> Any:
        """A float, a symbol or an array. For `group.name` the first axis is the agents."""
        shape, symbols = self._native.layout(name)
        values = array(self._native.get(name), symbols).reshape(shape)
        return values if shape else values.item()

    def __setitem__(self, name: str, value: object) -> None:
        """Writes a variable or an integrator. A single value spreads over elements and agents."""
        shape, symbols = self._native.layout(name)
        values = np.broadcast_to(np.asarray(value), shape).ravel().tolist()
        if symbols is not None:
            if unknown := [symbol for symbol in values if symbol not in symbols]:
                raise _native.ModelError(f"error: the model has no symbol `{unknown[0]}`")
            values = [symbols.index(symbol) for symbol in values]
        self._native.set(name, values)

    def take_messages(self) -> list[str]:
        """What trees have said since this was last called."""
        return self._native.take_messages()

    def snapshot(self) -> _native.Snapshot:
        """Copies all its state."""
        return self._native.snapshot()

    def restore(self, snapshot: _native.Snapshot) -> None:
        """Goes back, or forward, to a snapshot, also after a failure."""
        self._native.restore(snapshot)

    def replace(self, slot: str, subtree: Node) -> None:
        """Gives the `slot` of this name a new subtree, as YAML or a dict, and keeps all other state."""
        self._native.replace(slot, _written(subtree))

    def spawn(self, goal: Node) -> None:
        """Starts a node as a goal, which ticks after the model's tree until it finishes."""
        self._native.spawn(_written(goal))
