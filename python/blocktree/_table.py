"""Columns by name."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas


def array(data: bytearray, symbols: list[str] | None) -> NDArray[Any]:
    values = np.frombuffer(data)
    return values if symbols is None else np.array(symbols, dtype=object)[values.astype(int)]


class Table(Mapping[str, NDArray[Any]]):
    """The columns of a CSV file, as NumPy arrays. Those of text hold `str` objects."""

    def __init__(self, columns: dict[str, NDArray[Any]]) -> None:
        self._columns = columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A column; or a vector's columns side by side, as `pos` for `pos.x` and `pos.y`."""
        if name in self._columns:
            return self._columns[name]
        axes = [f"{name}.{axis}" for axis in "xyz"]
        parts = [
            column
            for own, column in self._columns.items()
            if own in axes or own.startswith(f"{name}[")
        ]
        if not parts:
            raise KeyError(f"there is no column `{name}`, only {', '.join(self._columns)}")
        return np.column_stack(parts)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        """Whether both have the same columns. NaN equals NaN."""
        return (
            isinstance(other, Table)
            and list(self) == list(other)
            and all(
                np.array_equal(own, other[name], equal_nan=own.dtype == other[name].dtype == float)
                for name, own in self.items()
            )
        )

    def __repr__(self) -> str:
        rows = len(next(iter(self.values())))
        return f"<{type(self).__name__} of {rows} rows: {', '.join(self)}>"

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self._columns)
