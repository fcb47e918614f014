"""Loading a model, and running it whole."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from numpy.typing import NDArray

from . import _native
from ._simulation import Simulation
from ._table import Table, array
from ._text import document, expression

if TYPE_CHECKING:
    from typing_extensions import Unpack

Source = str | os.PathLike[str] | Mapping[str, Any]
Function = Callable[..., float | None]


class Options(TypedDict, total=False):
    """What the flags of `blocktree run` set, and the functions that `call` nodes name."""

    params: Mapping[str, object]
    dt: float | str
    until: float | str
    method: str
    rtol: float | str
    atol: float | str
    max_step: float | str
    seed: int
    record: Sequence[str]
    functions: Mapping[str, Function]
    engine: Literal["native", "interpreter"]
    threads: int


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that is needed to compile a model again, on any machine."""

    model: str
    is_text: bool
    files: Sequence[tuple[str, str, str]] = ()
    params: dict[str, str] = dataclasses.field(default_factory=dict)
    solver: dict[str, str] = dataclasses.field(default_factory=dict)
    record: list[str] | None = None
    functions: dict[str, Function] = dataclasses.field(default_factory=dict)
    is_interpreted: bool = False
    threads: int = 0

    def changed(self, options: Options) -> "Recipe":
        known = Options.__annotations__
        if unknown := [key for key in options if key not in known]:
            raise TypeError(f"`{unknown[0]}` is no option: choose from {', '.join(known)}")
        engine = options.get("engine", "interpreter" if self.is_interpreted else "native")
        if engine not in ("native", "interpreter"):
            raise ValueError("`engine` is 'native' or 'interpreter'")
        params = {name: expression(value) for name, value in options.get("params", {}).items()}
        solver = {
            key: expression(value)
            for key, value in options.items()
            if key in ("dt", "until", "method", "rtol", "atol", "max_step", "seed")
        }
        record = options.get("record", self.record)
        return dataclasses.replace(
            self,
            params=self.params | params,
            solver=self.solver | solver,
            record=[record]
            if isinstance(record, str)
            else None
            if record is None
            else list(record),
            functions={**self.functions, **options.get("functions", {})},
            is_interpreted=engine == "interpreter",
            threads=options.get("threads", self.threads),
        )


class Trace(Table):
    """What a run recorded, starting with the column `t`."""

    #: Each recorded group's table, with a row for each time and active agent.
    agents: dict[str, Table]
    #: The model's `results`, on the last row.
    results: dict[str, float | str]
    #: The report of each `expect` that failed.
    failures: list[str]
    #: What trees said.
    messages: list[str]


def _arrays(columns: "list[_native._Column]") -> dict[str, NDArray[Any]]:
    return {name: array(data, symbols) for name, data, symbols in columns}


def _group(arrays: dict[str, NDArray[Any]]) -> Table:
    return Table(arrays | {"id": arrays["id"].astype(int)})


class Model:
    """A compiled model, as `load` gives it. It keeps the files that it has read, and can be pickled."""

    def __init__(self, recipe: Recipe) -> None:
        self._native = _native.Model(recipe)
        self._recipe = dataclasses.replace(recipe, files=self._native.files())

    def __reduce__(self) -> tuple[type["Model"], tuple[Recipe]]:
        return Model, (self._recipe,)

    @property
    def warnings(self) -> list[str]:
        """Each warning, as the command line would print it."""
        return self._native.warnings()

    def changed(self, **options: "Unpack[Options]") -> "Model":
        """The same model with other options."""
        return Model(self._recipe.changed(options)) if options else self

    def run(self, every: int = 1, **options: "Unpack[Options]") -> Trace:
        """Runs to the end, and keeps each `every`th row and the last."""
        if every < 1:
            raise ValueError("`every` must be 1 or more")
        own, groups, results, failures, messages = self.changed(**options)._native.run(every)
        trace = Trace(_arrays(own))
        trace.agents = {group: _group(_arrays(columns)) for group, columns in groups}
        trace.results = {name: values.item() for name, values in _arrays(results).items()}
        trace.failures, trace.messages = failures, messages
        return trace

    def start(self, **options: "Unpack[Options]") -> Simulation:
        """A simulation on its first row, which has ticked and settled."""
        return Simulation(_native.Simulation(self.changed(**options)._native))


def load(source: Source, **options: "Unpack[Options]") -> Model:
    """Loads a file, or a dict with the keys of one. Paths in a dict are relative to the working directory."""
    if isinstance(source, Mapping):
        return Model(Recipe(document(source), is_text=True).changed(options))
    return Model(Recipe(os.fspath(source), is_text=False).changed(options))


def parse(text: str, **options: "Unpack[Options]") -> Model:
    """Reads a model from YAML or JSON text. Paths in it are relative to the working directory."""
    return Model(Recipe(text, is_text=True).changed(options))
