"""The facts of an error, as data."""

from typing import NamedTuple


class Location(NamedTuple):
    """A place in a file. Lines and columns are counted from 1, and columns in characters."""

    file: str
    line: int
    column: int


class ErrorDetail(NamedTuple):
    """One of the messages of an error. The first of its places is where it is wrong."""

    message: str
    places: list[Location]
    hint: str | None
