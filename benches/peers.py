"""Times blocktree, C, PathSim and Mesa on the same work, and then runs `cargo bench`.

Needs cargo, cc, and `pip install pathsim mesa networkx`. Prints the tables of docs/performance.md.
"""

import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mesa
import pathsim
from pathsim import blocks, solvers
from timing import BINARY, ROOT, WORKLOADS, child

TURNS = 3
MASSES = 1000
AGENTS = 100_000
MESA_AGENTS = 2_500

# The CPU seconds that some steps took, and the first value of the last row.
Timing = tuple[float, float]


def blocktree(model: Path, dt: float, steps: int, *flags: str) -> Timing:

    length = ["--until", f"{steps * dt:.10g}", "--every", steps]
    seconds, out = child(BINARY, "run", model, *length, "--threads", 1, "--csv", "-", *flags)
    return seconds, float(out.split()[-1].split(",")[1])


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


def row(
    name: str, ours: Callable[[int], Timing], c: Callable[[int], Timing], steps: int, peer: str
) -> None:
    agree(ours(20), c(20))
    turns = [(ours(steps)[0], c(steps)[0]) for _ in range(TURNS)]
    units = steps * (AGENTS if "agent" in name else 1)
    mine, base = (min(side) / units * 1e9 for side in zip(*turns, strict=True))
    print(f"| {name} | {mine:,.1f} | {base:,.1f} | {mine / base:.2f} | {peer} |", flush=True)


def peer_cell(name: str, ours: Timing, theirs: Timing, units: int) -> str:
    agree(ours, theirs)
    return f"{name} {float(f'{theirs[0] / units * 1e9:.2g}'):,.0f}"


def main(scratch: Path) -> None:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    for name in ["steps", "crowd"]:
        child("cc", "-O2", WORKLOADS / f"{name}.c", "-o", scratch / name, "-lm")
    steps = partial(in_c, scratch / "steps")
    print("| one | blocktree, ns | C, ns | ratio | peer, ns |\n|---|---|---|---|---|")

    def lorenz(x: float, y: float, z: float) -> tuple[float, ...]:
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    systems: list[tuple[str, list[float], Callable[..., Any]]] = [
        ("circle", [1, 0], lambda x, v: (v, -x)),
        ("lorenz", [1, 1, 1], lorenz),
    ]
    for name, starts, rates in systems:
        ours = partial(blocktree, WORKLOADS / f"{name}.yaml", 0.001)
        peer = peer_cell("PathSim", ours(2000), in_pathsim(starts, rates, 2000), 2000)
        row(f"RK4 step, {name}", ours, partial(steps, name), 50_000_000, peer)
    ours = partial(blocktree, chain_model(scratch / "chain.yaml"), 0.001)
    row("RK4 step, 1,000 masses", ours, partial(steps, "chain"), 200_000, "")
    ours = partial(blocktree, WORKLOADS / "tree.yaml", 1)
    row("tick, 101 nodes", ours, partial(steps, "tree"), 50_000_000, "")
    ours = partial(blocktree, WORKLOADS / "crowd.yaml", 0.05)
    peer = peer_cell("Mesa", ours(10, f"--set=n={MESA_AGENTS}"), in_mesa(10), 10 * MESA_AGENTS)
    row("agent-step, crowd", ours, partial(in_c, scratch / "crowd", AGENTS), 100, peer)
    print(flush=True)
    subprocess.run(["cargo", "bench", "--quiet", "--bench", "speed"], cwd=ROOT, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
