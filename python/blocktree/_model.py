"""Loading a model, and running it whole."""

import dataclasses
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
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
File = str | os.PathLike[str]
Names = str | Sequence[str]
#: Names, or a range for each name. None stands for no range, or for no end.
Free = Names | Mapping[str, tuple[float | None, float | None] | None]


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
    start_from: File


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
    start_from: str | None = None
    saves: bool = False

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
        state = options.get("start_from", self.start_from)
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
            start_from=None if state is None else os.fspath(state),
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


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _free(free: Free) -> list[str]:
    """As the flag `--free` spells them."""
    if not isinstance(free, Mapping):
        return _listed(free)
    return [
        f"{name}="
        + ":".join("" if end is None else expression(end) for end in ends or (None, None))
        for name, ends in free.items()
    ]


class Model:
    """A compiled model, as `load` gives it. It keeps the files that it has read, and can be pickled."""

    def __init__(self, recipe: Recipe) -> None:
        self._native = _native.Model(recipe)
        self._recipe = dataclasses.replace(recipe, files=self._native.files())

    def _with_numbers(self, options: Options) -> "_native.Model | None":
        """The same code with other params or another seed, unless the options need new code."""
        if not options.keys() <= {"params", "seed"}:
            return None
        params = options.get("params", {})
        values = [expression(value) for value in params.values()]
        seed = expression(options["seed"]) if "seed" in options else None
        return self._native.with_numbers(list(params), values, seed)

    def _compiled(self, options: Options) -> "_native.Model":
        if not options:
            return self._native
        return self._with_numbers(options) or _native.Model(self._recipe.changed(options))

    def __reduce__(self) -> tuple[type["Model"], tuple[Recipe]]:
        return Model, (self._recipe,)

    @property
    def warnings(self) -> list[str]:
        """Each warning, as the command line would print it."""
        return self._native.warnings()

    def changed(self, **options: "Unpack[Options]") -> "Model":
        """The same model with other options."""
        model = Model.__new__(Model)
        model._native = self._compiled(options)
        model._recipe = dataclasses.replace(
            self._recipe.changed(options), files=model._native.files()
        )
        return model

    def run(
        self, every: int = 1, *, save: File | None = None, **options: "Unpack[Options]"
    ) -> Trace:
        """Runs to the end, and keeps each `every`th row and the last. `save` gets the last state."""
        if every < 1:
            raise ValueError("`every` must be 1 or more")
        if save is None:
            model = self._compiled(options)
        else:
            model = _native.Model(dataclasses.replace(self._recipe.changed(options), saves=True))
        own, groups, results, failures, messages, state = model.run(every)
        if save is not None and state is not None:
            Path(save).write_text(state, encoding="utf-8")
        trace = Trace(_arrays(own))
        trace.agents = {group: _group(_arrays(columns)) for group, columns in groups}
        trace.results = {name: values.item() for name, values in _arrays(results).items()}
        trace.failures, trace.messages = failures, messages
        return trace

    def _analyse(
        self, name: str, options: Options, save: File | None = None, **inquiry: object
    ) -> dict[str, Any]:
        answer, state = _native.Model.analyse(
            self._recipe.changed(options), json.dumps({name: inquiry})
        )
        if save is not None and state is not None:
            Path(save).write_text(state, encoding="utf-8")
        return dict(json.loads(answer))

    def trim(
        self,
        free: Free = (),
        where: Names = (),
        drift: Names = (),
        save: File | None = None,
        **options: "Unpack[Options]",
    ) -> dict[str, Any]:
        """The `states` and `params` at which the model stands still, and the conditions hold."""
        return self._analyse(
            "trim",
            options,
            save,
            free=_free(free),
            conditions=_listed(where),
            drifting=_listed(drift),
        )

    def bode(
        self,
        inputs: Names,
        outputs: Names,
        omega: Sequence[float] = (),
        at: float | None = None,
        **options: "Unpack[Options]",
    ) -> dict[str, Any]:
        """`omega`, and under `responses` the magnitude and phase from each input to each output."""
        return self._analyse(
            "bode",
            options,
            inputs=_listed(inputs),
            outputs=_listed(outputs),
            at=at,
            omega=list(map(float, omega)),
        )

    def margins(
        self,
        signal: str,
        omega: Sequence[float] = (),
        at: float | None = None,
        **options: "Unpack[Options]",
    ) -> dict[str, Any]:
        """As `bode --loop`: the margins and the response of the loop that is opened at a signal."""
        return self._analyse(
            "bode",
            options,
            inputs=[],
            outputs=[],
            signal=signal,
            at=at,
            omega=list(map(float, omega)),
        )

    def fit(
        self,
        data: File,
        free: Free,
        *,
        sigma: Mapping[str, float] | None = None,
        columns: Mapping[str, str] | None = None,
        time: str | None = None,
        scale: float | None = None,
        origin: str | None = None,
        **options: "Unpack[Options]",
    ) -> dict[str, Any]:
        """The `params` that best fit the columns of a CSV file, their `errors`, and the `rms`."""
        return self._analyse(
            "fit",
            options,
            free=_free(free),
            data=os.fspath(data),
            sigma=list((sigma or {}).items()),
            columns=list((columns or {}).items()),
            time=time,
            scale=scale,
            origin=origin,
        )

    def minimize(self, result: str, free: Free, **options: "Unpack[Options]") -> dict[str, Any]:
        """The `params` with the least value of a result, among those that pass every `expect`."""
        return self._analyse("minimize", options, free=_free(free), result=result)

    def start(self, **options: "Unpack[Options]") -> Simulation:
        """A simulation on its first row, which has ticked and settled."""
        return Simulation(_native.Simulation(self._compiled(options)))


def load(source: Source, **options: "Unpack[Options]") -> Model:
    """Loads a file, or a dict with the keys of one. Paths in a dict are relative to the working directory."""
    if isinstance(source, Mapping):
        return Model(Recipe(document(source), is_text=True).changed(options))
    return Model(Recipe(os.fspath(source), is_text=False).changed(options))


def parse(text: str, **options: "Unpack[Options]") -> Model:
    """Reads a model from YAML or JSON text. Paths in it are relative to the working directory."""
    return Model(Recipe(text, is_text=True).changed(options))
