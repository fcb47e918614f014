"""Many runs of one model, here or on a Dask cluster."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._model import Model, Source, load
from ._recipe import Options, Recipe
from ._table import Table, array
from ._text import expression

if TYPE_CHECKING:
    import distributed
    import pandas
    from typing_extensions import Unpack

Rows = list[list[str]]
#: Floats, and the texts that they stand for if they do.
Column = tuple[bytearray, list[str] | None]
#: The columns of some runs, and the warnings of each row that has any.
Runs = tuple[list[Column], dict[int, list[str]]]
#: Several for each thread of a cluster, so that slow runs even out and a lost worker costs little.
CHUNKS_PER_THREAD = 8
FEWEST_CHUNKS = 64
LARGEST_SEED = 2**53


class SweepTable(Table):
    """The table of a sweep, with one row a run."""

    #: The warnings that concern the whole sweep: those of the first case, and of the references.
    warnings: list[str]
    #: The further warnings of each run that has any, by the number of its row.
    row_warnings: dict[int, list[str]]
    #: After `find`: the row of the failure that is nearest to the model's own values, if any failed.
    found: int | None = None
    #: After `find`, if none failed: the row with the least margin.
    closest: int | None = None


@dataclasses.dataclass(frozen=True)
class Plan:
    vary: list[tuple[str, str | bytes | list[str]]]
    cases: tuple[list[str], Rows] | None
    sample: int | None
    seeds: int | None
    margins: bool = False
    find: int | None = None


class Job:
    """A sweep that travels as its recipe, and is compiled once wherever it arrives."""

    def __init__(self, recipe: Recipe, plan: Plan) -> None:
        self.recipe, self.plan = recipe, plan

    def __reduce__(self) -> tuple[type["Job"], tuple[Recipe, Plan]]:
        return Job, (self.recipe, self.plan)

    @functools.cached_property
    def native(self) -> _native.Sweep:
        return _native.Sweep(self.recipe, self.plan)

    def runs(self, start: int, stop: int) -> Runs:
        return self.native.runs(start, stop)


def _is_plain_floats(values: object) -> bool:
    """Whether the values can cross in one piece. `expression` refuses a NaN."""
    if type(values) is not np.ndarray or values.ndim != 1 or values.dtype.kind != "f":
        return False
    return not np.isnan(values).any()


def _values(values: object, sample: int | None) -> str | bytes | list[str]:
    if isinstance(values, str):
        return values
    if _is_plain_floats(values):
        return np.asarray(values, dtype="<f8").tobytes()
    texts = [expression(value) for value in (values if isinstance(values, Iterable) else [values])]
    is_range = sample is not None and isinstance(values, tuple) and len(texts) == 2
    return ":".join(texts) if is_range else texts


def _cases(cases: Any) -> tuple[list[str], Rows]:
    if isinstance(cases, str | os.PathLike):
        return _native.Sweep.read_cases(os.fspath(cases))
    records = list(cases.to_dict("records") if hasattr(cases, "to_dict") else cases)
    names = list(records[0]) if records else []
    if any(set(record) != set(names) for record in records):
        raise ValueError("every case must give the same params")
    return names, [[expression(record[name]) for name in names] for record in records]


def _column(name: str, parts: list[Column]) -> NDArray[Any]:
    arrays = [array(data, texts) for data, texts in parts]
    values = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    if name != "seed" or values.dtype == object:
        return values
    if not 0 <= values.min() <= values.max() <= LARGEST_SEED:
        return values
    seeds = values.astype(np.int64)
    return seeds if np.array_equal(seeds, values) else values


def _on_cluster(client: Any, job: Job) -> dict[int, Runs]:
    """The parts of the table, by their first rows."""
    count, threads = job.native.count(), sum(client.nthreads().values())
    size = -(-count // max(CHUNKS_PER_THREAD * threads, FEWEST_CHUNKS))
    # A task, unlike scattered data, is made again if its worker dies. Dask has the threads.
    alone = Job(dataclasses.replace(job.recipe, threads=1), job.plan)
    shared = client.submit(functools.partial(_same, alone), pure=False)
    starts = range(0, count, size)
    parts = [
        client.submit(_runs, _native.VERSION, shared, start, start + size, pure=False)
        for start in starts
    ]
    try:
        return dict(zip(starts, client.gather(parts), strict=True))
    finally:
        client.cancel(parts)


def _runs(version: str, job: Job, start: int, end: int) -> Runs:
    # Another release may have corrected a result, and the table would mix both.
    if version != _native.VERSION:
        raise RuntimeError(
            f"a worker has blocktree {_native.VERSION}, but the client has {version}; "
            "install the same version on all"
        )
    return job.runs(start, end)


def _same(job: Job) -> Job:
    return job


def sweep(
    model: Model | Source,
    vary: Mapping[str, str | Iterable[object]] | None = None,
    *,
    seeds: int | None = None,
    sample: int | None = None,
    cases: "str | os.PathLike[str] | Iterable[Mapping[str, object]] | pandas.DataFrame | None" = None,
    margins: bool = False,
    find: int | None = None,
    client: "distributed.Client | None" = None,
    **options: "Unpack[Options]",
) -> SweepTable:
    """The table of `blocktree sweep`, with one row a run.

    `vary` gives each param's values, as a list or as a range such as "0:10:0.5". With a `client` the
    runs go to its Dask cluster, along with the files that the model reads. `find` searches for a
    failure with at most that many runs, on this machine.
    """
    loaded = model.changed(**options) if isinstance(model, Model) else load(model, **options)
    if find is not None and client is not None:
        raise ValueError("`find` picks each run by the last ones, so it takes no `client`")
    draws = sample if find is None else find
    varied = [(name, _values(values, draws)) for name, values in (vary or {}).items()]
    listed = None if cases is None else _cases(cases)
    job = Job(loaded._recipe, Plan(varied, listed, sample, seeds, margins, find))
    found = closest = None
    if find is not None:
        runs, found, closest = job.native.find()
        parts = {0: runs}
    elif client is None:
        parts = {0: job.runs(0, job.native.count())}
    else:
        parts = _on_cluster(client, job)
    table = SweepTable(
        {
            name: _column(name, [columns[at] for columns, _ in parts.values()])
            for at, name in enumerate(job.native.header())
        }
    )
    table.found, table.closest = found, closest
    table.warnings = job.native.warnings()
    table.row_warnings = {
        start + row: texts
        for start, (_, warnings) in parts.items()
        for row, texts in warnings.items()
    }
    return table
