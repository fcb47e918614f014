"""Loading a model, running it whole, and the commands that take it."""

import dataclasses
import json
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._batch import Batch, instances
from ._display import Svg
from ._recipe import File, Names, Options, Recipe, listed, numbers_of, require_numbers
from ._simulation import Simulation
from ._text import document, expression
from ._trace import Trace

if TYPE_CHECKING:
    from typing_extensions import Unpack

Source = str | os.PathLike[str] | Mapping[str, Any]
#: Names, or a range for each name. None stands for no range, or for no end.
Free = Names | Mapping[str, tuple[float | None, float | None] | None]
#: Names, or the first value for each name.
Inputs = Names | Mapping[str, object]


@dataclasses.dataclass(frozen=True, repr=False)
class TestReport:
    """What `blocktree test` finds. It is true if the model has checks, and all have held."""

    __test__ = False

    passed: bool
    #: Each check as it is written, with the report of its failure or None.
    checks: list[tuple[str, str | None]]
    coverage: str | None
    warnings: list[str]
    #: As the command prints it.
    text: str

    @property
    def failures(self) -> list[str]:
        return [failure for _, failure in self.checks if failure is not None]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


def _free(free: Free) -> list[str]:
    """As the flag `--free` spells them."""
    if not isinstance(free, Mapping):
        return listed(free)
    return [
        f"{name}="
        + ":".join("" if end is None else expression(end) for end in ends or (None, None))
        for name, ends in free.items()
    ]


def _names(inputs: Inputs) -> list[str]:
    return list(inputs) if isinstance(inputs, Mapping) else listed(inputs)


class Model:
    """A compiled model, as `load` gives it. It keeps the files that it has read, and can be pickled."""

    def __init__(self, recipe: Recipe) -> None:
        self._native = _native.Model(recipe)
        self._recipe = dataclasses.replace(recipe, files=self._native.files())
        #: That of the model whose code this one shares.
        self._first_recipe = self._recipe

    def _compiled(self, options: Options) -> _native.Model:
        if not options:
            return self._native
        numbers = numbers_of(self._native, options)
        if numbers is None:
            return _native.Model(self._recipe.changed(options))
        return self._native.with_numbers(numbers)

    def _for_host(self, options: Options, inputs: Inputs) -> tuple["Model", _native.Numbers]:
        """The model with the options that call for other code, and the rest as numbers."""
        model = self
        numbers = numbers_of(self._native, options)
        if numbers is None:
            model = Model(self._recipe.changed(options))
            numbers = require_numbers(model._native, None, None)
        if isinstance(inputs, Mapping):
            for name, value in inputs.items():
                numbers = numbers.with_input(model._native, name, value)
        return model, numbers

    def __reduce__(self) -> tuple[type["Model"], tuple[Recipe]]:
        return Model, (self._recipe,)

    @property
    def warnings(self) -> list[str]:
        """Each warning, as the command line would print it."""
        return self._native.warnings()

    def changed(self, **options: "Unpack[Options]") -> "Model":
        """The same model with other options."""
        recipe = self._recipe.changed(options)
        numbers = numbers_of(self._native, options)
        if numbers is None:
            return Model(recipe)
        model = Model.__new__(Model)
        model._native = self._native.with_numbers(numbers)
        model._recipe = recipe
        model._first_recipe = self._first_recipe
        return model

    def run(
        self,
        every: int = 1,
        *,
        save: File | None = None,
        replay: bool = False,
        **options: "Unpack[Options]",
    ) -> Trace:
        """Runs to the end, and keeps each `every`th row and the last. `save` gets the last state.

        A trace draws its pictures from a second run. A model that calls functions is never run twice,
        so it keeps its plots as it goes, and with `replay` its replay too.
        """
        if every < 1:
            raise ValueError("`every` must be 1 or more")
        if save is not None:
            if replay:
                raise ValueError("a run cannot both save its state and keep its replay")
            model = _native.Model(dataclasses.replace(self._recipe.changed(options), saves=True))
            fields, state = model.run_and_save(every)
            Path(save).write_text(state, encoding="utf-8")
            return Trace.of(fields, model, None)
        model = self._compiled(options)
        if replay or model.calls_host():
            fields, pictures = model.run_with_pictures(every, replay)
            return Trace.of(fields, model, pictures)
        return Trace.of(model.run(every), model, None)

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
            conditions=listed(where),
            drifting=listed(drift),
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
            inputs=listed(inputs),
            outputs=listed(outputs),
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
        data: File | None = None,
        free: Free = (),
        *,
        cases: File | None = None,
        sigma: Mapping[str, float] | None = None,
        columns: Mapping[str, str] | None = None,
        time: str | None = None,
        scale: float | None = None,
        origin: str | None = None,
        **options: "Unpack[Options]",
    ) -> dict[str, Any]:
        """The `params` that best fit the columns of a CSV file, their `errors`, and the `rms`.

        In place of `data`, `cases` is a table with a file and params for each experiment.
        """
        path = cases if data is None else data
        if path is None or None not in (data, cases):
            raise ValueError("give either `data` or `cases`")
        return self._analyse(
            "fit",
            options,
            free=_free(free),
            data=os.fspath(path),
            has_cases=cases is not None,
            sigma=list((sigma or {}).items()),
            columns=list((columns or {}).items()),
            time=time,
            scale=scale,
            origin=origin,
        )

    def minimize(self, result: str, free: Free, **options: "Unpack[Options]") -> dict[str, Any]:
        """The `params` with the least value of a result, among those that pass every `expect`."""
        return self._analyse("minimize", options, free=_free(free), result=result)

    def linearize(
        self,
        inputs: Names = (),
        outputs: Names = (),
        at: float | None = None,
        **options: "Unpack[Options]",
    ) -> dict[str, Any]:
        """`A`, `B`, `C`, `D` and the `eigenvalues` as arrays, and the names of their rows and columns."""
        found = self._analyse(
            "linearize", options, inputs=listed(inputs), outputs=listed(outputs), at=at
        )
        axes = {
            "A": ("states", "states"),
            "B": ("states", "inputs"),
            "C": ("outputs", "states"),
            "D": ("outputs", "inputs"),
        }
        for name, own in axes.items():
            found[name] = np.array(found[name], float).reshape([len(found[axis]) for axis in own])
        eigenvalues = [complex(value["re"], value["im"]) for value in found["eigenvalues"]]
        return found | {"eigenvalues": np.array(eigenvalues, complex)}

    def test(
        self, *, coverage: bool = False, out: File | None = None, **options: "Unpack[Options]"
    ) -> TestReport:
        """Runs the model and judges its checks. The folder `out` gets a picture of each failure."""
        return TestReport(**self._compiled(options).test(coverage, out))

    def export(
        self,
        output: File = "output",
        *,
        to: Literal["c", "fmu"] | None = None,
        inputs: Names = (),
        outputs: Names = (),
        fmi: Literal[2, 3] = 3,
        bits: Literal[32, 64] = 64,
        name: str | None = None,
        **options: "Unpack[Options]",
    ) -> list[Path]:
        """Writes C into a folder, or an FMU if `output` ends in `.fmu`. Returns the files."""
        target = Path(output)
        is_file = target.suffix.lower() == ".fmu"
        to = to or ("fmu" if is_file else "c")
        if to not in ("c", "fmu") or fmi not in (2, 3):
            raise ValueError("`to` is 'c' or 'fmu', and `fmi` is 2 or 3")
        if bits != 64 and (bits, to) != (32, "c"):
            raise ValueError("`bits` is 64, or 32 for C")
        version = fmi if to == "fmu" else None
        model = self._compiled(options)
        exported = model.export(version, bits == 32, name, listed(inputs), listed(outputs))
        for note in exported["notes"]:
            print(note, file=sys.stderr)
        for warning in exported["warnings"]:
            warnings.warn(warning, stacklevel=2)
        paths = []
        for own, contents in exported["files"]:
            path = target if is_file and to == "fmu" else target / own
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
            paths.append(path)
        return paths

    def draw(
        self, output: File | None = None, *, at: float | None = None, **options: "Unpack[Options]"
    ) -> Svg:
        """The trees and diagrams, with their values `at` a time. `output` ends in .svg, .png or .dot."""
        model = self._compiled(options)
        if output is not None:
            Path(output).write_bytes(model.draw(output, at))
        return Svg(model.draw("drawing.svg", at).decode())

    def _repr_svg_(self) -> str | None:
        try:
            return str(self.draw())
        except _native.ModelError:
            return None

    def start(
        self, *, inputs: Inputs = (), trace: bool = False, **options: "Unpack[Options]"
    ) -> Simulation:
        """A simulation on its first row, which has ticked and settled.

        The host stands in for the signals that are `inputs`. With `trace`, the rows are kept.
        """
        model, numbers = self._for_host(options, inputs)
        simulation = Simulation(model._native, _names(inputs), numbers, trace)
        simulation._model = model._native
        simulation._recipe = model._first_recipe
        return simulation

    def batch(
        self,
        count: int,
        *,
        vary: Mapping[str, ArrayLike] | None = None,
        seeds: Sequence[int] | None = None,
        inputs: Inputs = (),
        **options: "Unpack[Options]",
    ) -> Batch:
        """So many instances, on their first rows.

        `vary` has a value for each instance under the name of each param that differs. Unless `seeds`
        are given, they count on from the model's.
        """
        model = self.changed(**options) if options else self
        each = instances(model._native, count, vary, seeds)
        if isinstance(inputs, Mapping):
            for name, value in inputs.items():
                each = [numbers.with_input(model._native, name, value) for numbers in each]
        return Batch(_native.Batch(model._native, _names(inputs), each), model._native)


def load(source: Source, **options: "Unpack[Options]") -> Model:
    """Loads a file, or a dict with the keys of one. Paths in a dict are relative to the working directory."""
    if isinstance(source, Mapping):
        return Model(Recipe(document(source), is_text=True).changed(options))
    return Model(Recipe(os.fspath(source), is_text=False).changed(options))


def parse(text: str, **options: "Unpack[Options]") -> Model:
    """Reads a model from YAML or JSON text. Paths in it are relative to the working directory."""
    return Model(Recipe(text, is_text=True).changed(options))
