"""Stepping and steering a run."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._recipe import Recipe, require_numbers
from ._text import document
from ._trace import Trace
from ._values import read_only

Node = str | Mapping[str, Any]


def _written(node: Node) -> str:
    return node if isinstance(node, str) else document(node)


def _without_functions(recipe: Recipe) -> Recipe:
    return dataclasses.replace(recipe, functions={})


class Snapshot:
    """A copy of a simulation at one row. It can be pickled, with its model but not its functions."""

    def __init__(self, state: _native.Snapshot | bytes, recipe: Recipe) -> None:
        self._state = state
        self._recipe = recipe

    def __reduce__(self) -> tuple[type["Snapshot"], tuple[bytes, Recipe]]:
        state = self._state if isinstance(self._state, bytes) else self._state.to_bytes()
        return Snapshot, (state, _without_functions(self._recipe))


class Simulation(_native.Simulation):
    """A run between two steps. Index it by name to read and write its values.

    A value is a float, a symbol or a read-only array, whose first axis is the agents for `group.name`.
    A single value that is written spreads over elements and agents.
    """

    #: The model that it stems from, and the recipe of that one's code.
    _model: _native.Model
    _recipe: Recipe

    @property
    def trace(self) -> Trace:
        """The rows so far, if it was started with `trace=True`."""
        recording = self._recording()
        if recording is None:
            raise ValueError("this simulation keeps no rows: start it with `trace=True`")
        fields, pictures = recording
        return Trace.of(fields, None, pictures)

    def active(self, group: str) -> NDArray[np.bool_]:
        """For each agent of a group, whether it is active."""
        return read_only(np.asarray(self[f"{group}.active"], bool))

    def restart(
        self, *, params: Mapping[str, object] | None = None, seed: int | None = None
    ) -> None:
        """Goes back to the first row. It keeps the params and the seed that are not given."""
        self._restart(require_numbers(self._model, params, seed))

    def watch(self, *, browser: bool = True) -> str:
        """Shows it in a page from now on, with its tree and blackboard, and returns the address.

        With `browser`, it opens the page and waits for it. Steps cost little more while no page is open.
        """
        return self._watch(browser)

    def snapshot(self) -> Snapshot:
        """Copies all its state."""
        return Snapshot(self._snapshot(), self._recipe)

    def restore(self, snapshot: Snapshot) -> None:
        """Goes back, or forward, to a snapshot, also after a failure."""
        state = snapshot._state
        model = self._model
        recipe = snapshot._recipe
        if isinstance(state, bytes):
            recipe = dataclasses.replace(recipe, functions=self._recipe.functions)
        if recipe is not self._recipe and recipe != self._recipe:
            model = _native.Model(recipe)
        self._restore(model.snapshot(state) if isinstance(state, bytes) else state)
        self._model = model
        self._recipe = recipe

    def replace(self, slot: str, subtree: Node) -> None:
        """Gives the `slot` of this name a new subtree, as YAML or a dict, and keeps all other state."""
        self._replace(slot, _written(subtree))

    def spawn(self, goal: Node) -> None:
        """Starts a node as a goal, which ticks after the model's tree until it finishes."""
        self._spawn(_written(goal))
