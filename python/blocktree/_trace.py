"""What a run has recorded, and its pictures."""

from pathlib import Path
from typing import Any

from . import _native
from ._display import Page, Svg
from ._recipe import File
from ._table import Table

#: As `every`, it keeps only the first row and the last.
ENDS_ONLY = 2**63


class Trace(Table):
    """What a run recorded, starting with the column `t`. A notebook shows its plots."""

    #: Each recorded group's table, with a row for each time and active agent.
    agents: dict[str, Table]
    #: The model's `results`, on the last row.
    results: dict[str, float | str]
    #: The report of each `expect` that failed.
    failures: list[str]
    #: What trees said.
    messages: list[str]

    #: The model, if to run it gives this trace.
    _model: _native.Model | None = None
    _pictures: _native.Pictures | None = None

    @classmethod
    def of(
        cls,
        fields: dict[str, Any],
        model: _native.Model | None,
        pictures: _native.Pictures | None,
    ) -> "Trace":
        trace = cls.__new__(cls)
        trace.__dict__ = fields
        for name, columns in fields["agents"].items():
            trace.agents[name] = Table(columns | {"id": columns["id"].astype(int)})
        trace._model = model
        trace._pictures = pictures
        return trace

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_model": None, "_pictures": None}

    def _run_again(self, with_replay: bool) -> _native.Pictures | None:
        if self._model is None or self._model.calls_host():
            return None
        _, self._pictures = self._model.run_with_pictures(ENDS_ONLY, with_replay)
        return self._pictures

    def plot(self, output: File | None = None) -> Svg:
        """The model's `plots`, as `blocktree run` draws them. `output` ends in .png or .svg."""
        pictures = self._pictures or self._run_again(with_replay=False)
        if pictures is None or not pictures.has_plots():
            raise ValueError("this trace has no plots")
        svg = Svg(pictures.svg())
        if output is not None:
            suffix = Path(output).suffix.lower()
            if suffix not in (".png", ".svg"):
                raise ValueError("end the file's name in .png or .svg")
            Path(output).write_bytes(pictures.png() if suffix == ".png" else svg.encode())
        return svg

    def replay(self, output: File | None = None) -> Page:
        """The page that replays the run, as `run --html` writes it. A notebook shows it in a cell."""
        page = self._pictures.replay() if self._pictures else None
        if page is None and (pictures := self._run_again(with_replay=True)):
            page = pictures.replay()
        if page is None:
            raise ValueError("this run cannot be made again, so ask for `run(replay=True)`")
        if output is not None:
            Path(output).write_text(page, encoding="utf-8")
        return Page(page)

    def _repr_png_(self) -> bytes | None:
        pictures = self._pictures or self._run_again(with_replay=False)
        return pictures.png() if pictures and pictures.has_plots() else None
