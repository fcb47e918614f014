"""Many instances of one model, stepped together."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._recipe import require_numbers
from ._values import read_only

#: A name for all instances, or an instance and a name.
Key = str | tuple[int, str]


def instances(
    model: _native.Model,
    count: int,
    vary: Mapping[str, ArrayLike] | None,
    seeds: Sequence[int] | None,
) -> list[_native.Numbers]:
    """The params and the seed of each instance."""
    if count < 1:
        raise ValueError("`count` must be 1 or more")
    columns = {name: np.asarray(values).tolist() for name, values in (vary or {}).items()}
    seeds = range(model.seed(), model.seed() + count) if seeds is None else seeds
    for name, column in (*columns.items(), ("seeds", list(seeds))):
        if not isinstance(column, list) or len(column) != count:
            raise ValueError(f"`{name}` needs a value for each of the {count} instances")
    return [
        require_numbers(model, {name: column[at] for name, column in columns.items()}, seed)
        for at, seed in enumerate(seeds)
    ]


class Batch:
    """Instances of a model, each with its own params, seed, inputs and clock.

    `batch["x"]` reads and writes all, with the instances as the first axis, and `batch[3, "x"]` one.
    """

    def __init__(self, native: _native.Batch, model: _native.Model) -> None:
        self._native = native
        self._model = model
        self._calls_host = model.calls_host()

    def __len__(self) -> int:
        return self._native.count()

    def _instance(self, instance: int) -> int:
        return range(len(self))[instance]

    def __getitem__(self, key: Key) -> Any:
        """Among all, the values of an instance that has failed are NaN."""
        if isinstance(key, str):
            return self._native.get(None, key)
        return self._native.get(self._instance(key[0]), key[1])

    def __setitem__(self, key: Key, value: object) -> None:
        if isinstance(key, str):
            self._native.set(None, key, value)
        else:
            self._native.set(self._instance(key[0]), key[1], value)

    @property
    def time(self) -> NDArray[np.float64]:
        """The time of each instance's present row."""
        return read_only(self._native.times())

    @property
    def is_finished(self) -> NDArray[np.bool_]:
        """For each instance, whether it is on its last row, `stop_when` holds, or it has failed."""
        return read_only(self._native.finished())

    @property
    def errors(self) -> dict[int, BaseException]:
        """What has ended each instance that has failed."""
        return self._native.errors()

    def _interruptibly(self, work: Callable[[], None]) -> None:
        """An instance keeps what its functions raise, but Ctrl-C and `sys.exit` are for the program."""
        if not self._calls_host:
            work()
            return
        known = self.errors
        work()
        for instance, error in self.errors.items():
            if not isinstance(error, Exception) and error is not known.get(instance):
                raise error

    def step(self) -> None:
        """Takes each instance to its next row, unless it is finished."""
        self._interruptibly(self._native.step)

    def restart(
        self, instance: int, *, params: Mapping[str, object] | None = None, seed: int | None = None
    ) -> None:
        """Puts one instance back on its first row. It keeps the params and the seed that are not given."""
        numbers = require_numbers(self._model, params, seed)
        self._interruptibly(lambda: self._native.restart(self._instance(instance), numbers))

    def failures(self, instance: int) -> list[str]:
        """The report of each `expect` that has failed so far in one instance."""
        return self._native.failures(self._instance(instance))

    def take_messages(self, instance: int) -> list[str]:
        """What one instance's trees have said since this was last called."""
        return self._native.take_messages(self._instance(instance))
