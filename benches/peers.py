"""Times blocktree, C, Numba, PathSim and Mesa on the same work, and then runs `cargo bench`.

Needs cargo, cc, and `pip install pathsim mesa networkx numba`. Prints the tables of
docs/performance.md.
"""

import csv
import math
import platform
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mesa
import numba
import numpy as np
import pathsim
from pathsim import blocks, solvers
from timing import BINARY, ROOT, WORKLOADS, child

TURNS = 3
MASSES = 1000
AGENTS = 100_000
MESA_AGENTS = 2_500
RUNS = 8192
LANES = 32
TUNED = ["-O3", "-fno-math-errno", "-fno-trapping-math", "-fopenmp-simd"]
TUNED += ["-march=native", "-mprefer-vector-width=512"] if platform.machine() == "x86_64" else []

# The CPU seconds that some steps took, and the first value of the last row.
Timing = tuple[float, float]
Side = Callable[[int], Timing]


def blocktree(model: Path, dt: float, steps: int, *flags: str) -> Timing:
    length = ["--until", f"{steps * dt:.10g}", "--every", steps]
    seconds, out = child(BINARY, "run", model, *length, "--threads", 1, "--csv", "-", *flags)
    return seconds, float(out.split()[-1].split(",")[1])


def sweep(steps: int) -> Timing:
    flags = ["--until", f"{steps * 0.001:.10g}", "--vary", f"run=0:{RUNS - 1}:1", "--threads", 1]
    seconds, out = child(BINARY, "sweep", WORKLOADS / "lanes_sweep.yaml", *flags, "--csv", "-")
    return seconds, sum(float(run["end"]) for run in csv.DictReader(out.splitlines()))


def lorenz_runs(steps: int) -> float:
    """The inner loop goes over runs, so that Numba can put them in SIMD lanes."""

    def rates(x: float, y: float, z: float, rho: float) -> tuple[float, float, float]:
        return 10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z

    h, total = 0.001, 0.0
    for first in range(0, RUNS, LANES):
        xs, ys, zs = np.ones(LANES), np.ones(LANES), np.ones(LANES)
        rhos = 20 + np.arange(first, first + LANES) / 4096
        for _ in range(steps):
            for at in range(len(xs)):
                x, y, z, rho = xs[at], ys[at], zs[at], rhos[at]
                a = rates(x, y, z, rho)
                b = rates(x + h / 2 * a[0], y + h / 2 * a[1], z + h / 2 * a[2], rho)
                c = rates(x + h / 2 * b[0], y + h / 2 * b[1], z + h / 2 * b[2], rho)
                d = rates(x + h * c[0], y + h * c[1], z + h * c[2], rho)
                xs[at] = x + h / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0])
                ys[at] = y + h / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1])
                zs[at] = z + h / 6 * (a[2] + 2 * b[2] + 2 * c[2] + d[2])
        total += xs.sum()
    return total


def in_numba(steps: int) -> Timing:
    compiled = numba.njit("float64(int64)")(lorenz_runs)
    started = time.process_time()
    total = compiled(steps)
    return time.process_time() - started, total


def in_c(program: Path, argument: object, steps: int) -> Timing:
    seconds, out = child(program, argument, steps)
    return seconds, float(out.split()[0])


def in_pathsim(starts: list[float], rates: Callable[..., Any], steps: int) -> Timing:
    states = [blocks.Integrator(start) for start in starts]
    function = blocks.Function(rates)
    wires = [pathsim.Connection(state, function[at]) for at, state in enumerate(states)]
    wires += [pathsim.Connection(function[at], state) for at, state in enumerate(states)]
    run = pathsim.Simulation([*states, function], wires, dt=0.001, Solver=solvers.RK4, log=False)
    started = time.process_time()
    for _ in range(steps):
        run.timestep(0.001, adaptive=False)
    return time.process_time() - started, float(states[0].engine.get().item())


def in_mesa(steps: int) -> Timing:
    model, side = mesa.Model(), math.ceil(math.sqrt(MESA_AGENTS))
    space = mesa.space.ContinuousSpace(side + 50, side + 50, False, -50, -50)
    homes = [
        (at % side + 0.3 * math.sin(1.7 * at), at // side + 0.3 * math.cos(2.3 * at))
        for at in range(MESA_AGENTS)
    ]
    agents = [mesa.Agent(model) for _ in homes]
    for agent, home in zip(agents, homes, strict=True):
        space.place_agent(agent, home)

    def moved(agent: Any, home: tuple[float, float]) -> tuple[float, float]:
        x, y = agent.pos
        along, across = (home[0] - x) * 0.5, (home[1] - y) * 0.5
        for other in space.get_neighbors(agent.pos, 2, include_center=False):
            distance = math.dist(agent.pos, other.pos)
            along += (x - other.pos[0]) * (2 - distance) * 0.5 / distance
            across += (y - other.pos[1]) * (2 - distance) * 0.5 / distance
        return x + 0.05 * along, y + 0.05 * across

    started = time.process_time()
    for _ in range(steps):
        for agent, place in zip(agents, list(map(moved, agents, homes)), strict=True):
            space.move_agent(agent, place)
    return time.process_time() - started, agents[0].pos[0]


def chain_model(path: Path) -> Path:
    places = ["0", *(f"x{at}" for at in range(1, MASSES + 1)), "0"]
    lines = ["solver: {dt: 0.001}", "params: {k: 100, c: 0.1}", "record: [x1]", "signals:"]
    for at in range(1, MASSES + 1):
        spring = f"k * ({places[at - 1]} - 2 * x{at} + {places[at + 1]})"
        lines.append(f"  x{at}: integrator(v{at}, initial=sin({at}))")
        lines.append(f"  v{at}: integrator({spring} - c * v{at})")
    path.write_text("\n".join(lines))
    return path


def agree(ours: Timing, theirs: Timing) -> None:
    if not math.isclose(ours[1], theirs[1], rel_tol=1e-8, abs_tol=1e-8):
        raise SystemExit(f"blocktree gives {ours[1]}, but its rival {theirs[1]}")


def row(name: str, sides: list[Side], steps: int, peer: str = "", per_step: int = 1) -> None:
    """The sides are blocktree, plain C and tuned C."""
    for rival in sides[1:]:
        agree(sides[0](20), rival(20))
    turns = [[side(steps)[0] for side in sides] for _ in range(TURNS)]
    ours, *rivals = (min(side) / (steps * per_step) * 1e9 for side in zip(*turns, strict=True))
    ratios = " | ".join(f"{ours / rival:.2f}" for rival in rivals)
    print(f"| {name} | {ours:,.1f} | {ratios} | {peer} |", flush=True)


def peer_cell(name: str, ours: Timing, theirs: Timing, units: int) -> str:
    agree(ours, theirs)
    return f"{name} {float(f'{theirs[0] / units * 1e9:.2g}'):,g}"


def main(scratch: Path) -> None:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    for plain, tuned in [("steps", "steps"), ("crowd", "crowd_tuned"), ("lanes", "lanes")]:
        child("cc", "-O2", WORKLOADS / f"{plain}.c", "-o", scratch / f"{plain}.plain", "-lm")
        child("cc", *TUNED, WORKLOADS / f"{tuned}.c", "-o", scratch / f"{plain}.tuned", "-lm")

    def against(ours: Side, program: str, argument: object) -> list[Side]:
        builds = [scratch / f"{program}.{build}" for build in ["plain", "tuned"]]
        return [ours, *(partial(in_c, build, argument) for build in builds)]

    print("| one | blocktree, ns | against `-O2` | against tuned C | peer, ns |")
    print("|---|---|---|---|---|")

    def lorenz(x: float, y: float, z: float) -> tuple[float, ...]:
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    systems: list[tuple[str, list[float], Callable[..., Any]]] = [
        ("circle", [1, 0], lambda x, v: (v, -x)),
        ("lorenz", [1, 1, 1], lorenz),
    ]
    for name, starts, rates in systems:
        ours = partial(blocktree, WORKLOADS / f"{name}.yaml", 0.001)
        peer = peer_cell("PathSim", ours(2000), in_pathsim(starts, rates, 2000), 2000)
        row(f"RK4 step, {name}", against(ours, "steps", name), 50_000_000, peer)
    chains = [chain_model(scratch / "chain.yaml"), WORKLOADS / "chain_vectors.yaml"]
    for name, chain in zip(["signals", "vectors"], chains, strict=True):
        ours = partial(blocktree, chain, 0.001)
        row(f"RK4 step, 1,000 masses as {name}", against(ours, "steps", "chain"), 200_000)
    ours = partial(blocktree, WORKLOADS / "tree.yaml", 1)
    row("tick, 101 nodes", against(ours, "steps", "tree"), 50_000_000)
    ours = partial(blocktree, WORKLOADS / "crowd.yaml", 0.05)
    peer = peer_cell("Mesa", ours(10, f"--set=n={MESA_AGENTS}"), in_mesa(10), 10 * MESA_AGENTS)
    row("agent-step, crowd", against(ours, "crowd", AGENTS), 100, peer, AGENTS)
    ours = partial(blocktree, WORKLOADS / "lanes_agents.yaml", 0.001)
    row("Lorenz step, 8,192 agents", against(ours, "lanes", RUNS), 20_000, "", RUNS)
    peer = peer_cell("Numba", sweep(5000), min(in_numba(5000) for _ in range(TURNS)), 5000 * RUNS)
    row("Lorenz step, a sweep of 8,192 runs", against(sweep, "lanes", RUNS), 20_000, peer, RUNS)
    print(flush=True)
    subprocess.run(["cargo", "bench", "--quiet", "--bench", "speed"], cwd=ROOT, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
