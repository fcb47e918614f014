"""The options of a model, and all that it takes to compile it."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypedDict

from . import _native
from ._text import expression

Function = Callable[..., "float | _native.Status | None"]
File = str | os.PathLike[str]
Names = str | Sequence[str]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Options(TypedDict, total=False):
    """What the flags of `blocktree run` set, and the functions that `call` and `perform` nodes name."""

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


def numbers_of(model: _native.Model, options: Options) -> _native.Numbers | None:
    """The options as numbers for the model's code, unless they call for other code."""
    if not options.keys() <= {"params", "seed"}:
        return None
    return _native.Numbers.of(model, dict(options.get("params", ())), options.get("seed"))


def require_numbers(
    model: _native.Model, params: Mapping[str, object] | None, seed: int | None
) -> _native.Numbers:
    """For a run that keeps its code."""
    numbers = _native.Numbers.of(model, dict(params or ()), seed)
    if numbers is not None:
        return numbers
    message = "a seed is a whole number from 0 up to 2^53"
    for name, value in (params or {}).items():
        if _native.Numbers.of(model, {name: value}, None) is None:
            model.shape(name)
            message = f"`{name}` must be a param, and be given finite numbers in its own shape"
    error = _native.ModelError(f"error: {message}")
    error.code = "invalid-input"
    error.details = []
    raise error
