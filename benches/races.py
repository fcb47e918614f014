"""Times blocktree against the fastest peer for each kind of work, after checking that they agree.

Prints the first table of docs/performance.md, which has the method. Needs a release build and cc.
`rerun` and `short` time blocktree's installed Python package instead. `--only-binary` keeps pip
from a release of heyoka that has no wheel:

    pip install --only-binary :all: heyoka numpy scipy numba control slycot polars pyyaml
"""

import os

# The libraries read these as they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import control
import numba
import numpy as np
import polars
from equations import Floats, Model, spread
from peer_c import ends_in_c, in_c
from peer_heyoka import in_heyoka
from scipy.optimize import least_squares
from timing import BINARY, WORKLOADS, cpu_seconds

TURNS = 3
# Under error control, each side gets the loosest of these from which on it is accurate enough.
TOLERANCES = [10 ** (-n / 2) for n in range(28, 7, -1)]
ACCURACY = 1e-6


@dataclass(frozen=True)
class Race:
    """Two ways to the same numbers. `summary` picks what of them can be compared."""

    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    tolerance: float = 1e-9
    summary: Callable[[Any], Any] = np.asarray


def end_column(result: str | Floats) -> Floats:
    """Reads blocktree's table, outside the timed part."""
    if not isinstance(result, str):
        return result
    header, *rows = (line.split(",") for line in result.splitlines())
    return np.array([float(row[header.index("end")]) for row in rows])


def loosest(solve: Callable[[float], Any], exact: Any) -> float:
    chosen = TOLERANCES[0]
    for tolerance in TOLERANCES:
        if not np.abs(solve(tolerance) - exact).max() <= ACCURACY:
            break
        chosen = tolerance
    return chosen


def swept(model: Model, runs: int) -> Race:
    return Race("C", lambda: model.sweep(runs), ends_in_c(model, spread(runs)), 1e-7, end_column)


def neurons(model: Model) -> Race:
    """2,048 runs of a neuron, with `exp` and powers"""
    return swept(model, 2048)


def pendulums(model: Model) -> Race:
    """4,096 pendulums as vectors, with `sin` and `cos`"""
    count = 4096
    flags = ["--set", f"k=0.75 + range({count}) / {2 * count}", "--record", "a"]
    return Race("C", lambda: model.ends(*flags)[-1], ends_in_c(model, spread(count)), 1e-7)


def maps(model: Model) -> Race:
    """4,096 runs of an engine, with a `lookup` and a dead time"""
    return swept(model, 4096)


def noise(model: Model) -> Race:
    """4,096 seeds of a particle under `noise`"""
    runs = 4096

    def moments(result: str | Floats) -> list[Any]:
        return [end_column(result).mean(), end_column(result).std()]

    peer = ends_in_c(model, np.full(runs, float(model.params["k"])))
    flags = ["--csv", "-", "--seeds", runs]
    return Race("C", lambda: model.command("sweep", *flags), peer, 0.06, moments)


def dense(model: Model) -> Race:
    """`x' = A x`, with 200 states"""

    def rk4(matrix: Floats, x: Floats, h: float, steps: int) -> Floats:
        for _ in range(steps):
            a = matrix @ x
            b = matrix @ (x + h / 2 * a)
            c = matrix @ (x + h / 2 * b)
            x = x + h / 6 * (a + 2 * (b + c) + matrix @ (x + h * c))
        return x

    # A skew matrix with a little damping neither grows nor dies away within the run.
    states = 200
    draws = np.random.default_rng(1).uniform(-0.1, 0.1, (states, states))
    matrix = np.round(draws - draws.T - 0.01 * np.eye(states), 2)
    np.savetxt(model.path.with_suffix(".csv"), matrix, "%g", ",")
    first = model.ends("--until", 0)[0]
    dt = model.solver["dt"]
    peer: Any = numba.njit(rk4)
    return Race("Numba", lambda: model.ends()[-1], lambda: peer(matrix, first, dt, model.steps))


def messages(model: Model) -> Race:
    """10 million messages among 10,000 agents"""

    def exchange(count: int, rows: int) -> float:
        room = 4
        inboxes = np.zeros((count, room))
        heads = np.zeros(count, np.int64)
        lengths = np.zeros(count, np.int64)
        totals = np.zeros(count)
        for row in range(rows):
            for agent in range(count):
                if lengths[agent] > 0:
                    totals[agent] += inboxes[agent, heads[agent]]
                    heads[agent] = (heads[agent] + 1) % room
                    lengths[agent] -= 1
            for agent in range(count):
                other = (7 * agent + 1) % count
                if lengths[other] < room:
                    inboxes[other, (heads[other] + lengths[other]) % room] = agent + row
                    lengths[other] += 1
        return float(totals.sum())

    peer: Any = numba.njit(exchange)
    return Race("Numba", lambda: model.ends()[-1], lambda: peer(model.params["n"], model.steps + 1))


def ensemble(model: Model) -> Race:
    """16,384 runs of a food chain, under error control"""
    lanes = 16
    trials = 64
    runs = 16384

    def ours(tolerance: float, runs: int) -> str:
        return model.sweep(runs, "--rtol", tolerance, "--atol", tolerance)

    def peer(tolerance: float, runs: int) -> Callable[[], Floats]:
        integrator, first = in_heyoka(model, tolerance, lanes)

        def batch(values: Floats) -> Any:
            integrator.set_time(0.0)
            integrator.state[:] = first
            integrator.pars[0] = values
            integrator.propagate_until(model.until)
            return integrator.state[0].copy()

        return lambda: np.concatenate([batch(part) for part in spread(runs).reshape(-1, lanes)])

    exact = peer(1e-15, trials)()
    mine = loosest(lambda tolerance: end_column(ours(tolerance, trials)), exact)
    theirs = loosest(lambda tolerance: peer(tolerance, trials)(), exact)
    return Race("heyoka", lambda: ours(mine, runs), peer(theirs, runs), 3 * ACCURACY, end_column)


def orbit(model: Model) -> Race:
    """one long, accurate orbit"""

    def ours(tolerance: float) -> Any:
        states = ",".join(model.rates)
        return model.ends("--rtol", tolerance, "--atol", tolerance, "--record", states)[-1]

    def peer(tolerance: float) -> Callable[[], Any]:
        integrator, first = in_heyoka(model, tolerance)

        def solve() -> Any:
            integrator.time = 0.0
            integrator.state[:] = first
            integrator.pars[0] = model.params["k"]
            integrator.propagate_until(model.until)
            return integrator.state.copy()

        return solve

    exact = peer(1e-16)()
    mine = loosest(ours, exact)
    theirs = loosest(lambda tolerance: peer(tolerance)(), exact)
    return Race("heyoka", lambda: ours(mine), peer(theirs), 2 * ACCURACY)


def fit(model: Model) -> Race:
    """least squares over 10 params"""
    every = 10
    free = list(model.params)
    start = np.array(list(model.params.values()), np.float64)
    rows = in_c(model, free, lanes=1)
    draws = np.random.default_rng(1)
    data = rows((start * draws.uniform(0.7, 1.6, len(free)))[:, None], every)[..., 0]
    data += draws.normal(0, 0.01, data.shape)
    times = every * model.solver["dt"] * np.arange(1, len(data) + 1)
    measured = model.path.with_name("measured.csv")
    header = ",".join(["t", *model.rates])
    np.savetxt(measured, np.c_[times, data], "%.12g", ",", header=header, comments="")

    def ours() -> list[float]:
        flags = ["--data", measured, "--free", ",".join(free), "--json", "--no-plots"]
        return list(json.loads(model.command("fit", *flags))["params"].values())

    def residuals(values: Floats) -> Any:
        return (rows(values[:, None], every)[..., 0] - data).ravel()

    return Race("SciPy with C", ours, lambda: least_squares(residuals, start, method="lm").x, 1e-6)


def bode(model: Model) -> Race:
    """2,000 frequencies of a chain with 120 states"""
    ports = ["--inputs", "u", "--outputs", "y", "--json"]
    linear = json.loads(model.command("linearize", *ports))
    system = control.ss(*(linear[name] for name in "ABCD"))
    omega = np.geomspace(0.01, 15, 2000)
    flags = ["--omega", ",".join(map(str, omega)), "--no-plots", "--out", model.path.parent]
    return Race(
        "python-control",
        lambda: json.loads(model.command("bode", *ports, *flags))["responses"][0]["magnitude"],
        lambda: system.frequency_response(omega).magnitude.ravel(),
    )


def table(model: Model) -> Race:
    """reading all columns of a log of 100 MB"""
    log = model.path.with_name("log.csv")
    model.command("run", "--csv", log, "--no-plots")
    names = list(model.rates | model.signals)
    document = {
        "solver": {"dt": model.until, "until": model.until},
        "signals": {name: f"table('{log.name}', column='{name}')" for name in names},
        "record": names,
    }
    path = model.path.with_name("reader.yaml")
    path.write_text(json.dumps(document))
    reader = Model(path, model.binary)
    types = dict.fromkeys(["t", *names], polars.Float64)
    return Race(
        "polars",
        lambda: reader.ends()[-1],
        lambda: polars.read_csv(log, schema_overrides=types).select(names).row(-1),
    )


def rerun(model: Model) -> Race:
    """512 whole traces, from a loop in Python"""
    import blocktree

    loaded = blocktree.load(model.path, threads=1)
    integrator, first = in_heyoka(model, 1e-8)
    times = model.solver["dt"] * np.arange(model.steps + 1)

    def peer(k: float) -> Any:
        integrator.time = 0.0
        integrator.state[:] = first
        integrator.pars[0] = k
        return integrator.propagate_grid(times)[-1][:, 0]

    return Race(
        "heyoka",
        lambda: [loaded.run(params={"k": k})["speed"] for k in spread(512)],
        lambda: [peer(k) for k in spread(512)],
        ACCURACY,
    )


def short(model: Model) -> Race:
    """262,144 runs of 100 steps, from Python"""
    import blocktree

    loaded = blocktree.load(model.path, threads=1)
    values = spread(2**18)
    peer = ends_in_c(model, values)
    return Race("C", lambda: blocktree.sweep(loaded, {"k": values})["end"], peer)


# Each function's name is that of its model, and its docstring describes the work in the table.
OF_MODELS = [neurons, pendulums, maps, noise, dense, messages, ensemble, orbit]
OF_TOOLS = [fit, bode, table, rerun, short]
RACES = {prepare.__name__: prepare for prepare in OF_MODELS + OF_TOOLS}


def line(name: str, model: Model) -> str:
    race = RACES[name](model)
    got, wanted = (np.asarray(race.summary(side())) for side in (race.ours, race.theirs))
    gap = np.max(np.abs(got - wanted) / np.maximum(1, np.abs(wanted)))
    if not gap <= race.tolerance:
        raise SystemExit(f"{name}: blocktree and {race.peer} differ by {gap:.2g}")
    turns = [(cpu_seconds(race.ours), cpu_seconds(race.theirs)) for _ in range(TURNS)]
    ours, theirs = (min(side) for side in zip(*turns, strict=True))
    cells = [f"`{name}`", RACES[name].__doc__, race.peer]
    cells += [f"{1000 * ours:.0f}", f"{1000 * theirs:.0f}", f"{ours / theirs:.2f}"]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--bin", type=Path, default=BINARY)
    parser.add_argument("races", nargs="*", help=", ".join(RACES))
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - set(RACES):
        parser.error(f"there is no race {', '.join(sorted(unknown))}")
    print("| race | work | peer | blocktree, ms | peer, ms | ratio |\n|---|---|---|---|---|---|")
    for name in arguments.races or RACES:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(shutil.copy(WORKLOADS / "races" / f"{name}.yaml", scratch))
            print(line(name, Model(path, arguments.bin)), flush=True)


if __name__ == "__main__":
    main()
