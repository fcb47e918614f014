"""Measures crowds indoors: speed against JuPedSim, jams, a large plan, and Weidmann's curve.

Needs a release build, jupedsim, matplotlib and pyyaml.
"""

import csv
import json
import resource
import tempfile
import time
from pathlib import Path

import jupedsim
import matplotlib.pyplot as plt
import shapely
import yaml
from timing import BINARY, ROOT, WORKLOADS, child

HALL = WORKLOADS / "hall.yaml"
STEPS = 800
TURNS = 3


def jupedsim_hall() -> float:
    """The CPU seconds of the hall's first steps, without loading."""
    model = yaml.safe_load(HALL.read_text())
    start, exits = (shapely.from_wkt(model["areas"][name]) for name in ("start", "out"))
    run = jupedsim.Simulation(
        model=jupedsim.CollisionFreeSpeedModel(), geometry=model["floor"], dt=0.01
    )
    stages = {area: run.add_exit_stage(area) for area in exits.geoms}
    journeys = {
        stage: run.add_journey(jupedsim.JourneyDescription([stage])) for stage in stages.values()
    }
    for place in jupedsim.distribute_by_number(
        polygon=start,
        number_of_agents=1000,
        distance_to_agents=0.45,
        distance_to_polygon=0.2,
        seed=1,
    ):
        stage = stages[min(stages, key=shapely.Point(place).distance)]
        run.add_agent(
            jupedsim.CollisionFreeSpeedModelAgentParameters(
                journey_id=journeys[stage], stage_id=stage, position=place, desired_speed=1.34
            )
        )
    before = time.process_time()
    run.iterate(STEPS)
    return time.process_time() - before


def run(model: Path, until: float) -> float:
    flags = ("--until", until, "--every", STEPS, "--threads", 1, "--csv", "-")
    return child(BINARY, "run", model, *flags)[0]


def sweep(model: Path, *flags: object) -> dict[str, list[float]]:
    rows = list(csv.DictReader(child(BINARY, "sweep", model, "--csv", "-", *flags)[1].split("\n")))
    names = [name for name in rows[0] if name not in ("expect", "error")]
    return {name: [float(row[name]) for row in rows] for name in names}


def race() -> None:
    turns = [(run(HALL, STEPS * 0.01), jupedsim_hall()) for _ in range(TURNS)]
    ours, theirs = (min(times) for times in zip(*turns, strict=True))
    print(f"hall: {ours:.2f} s against JuPedSim's {theirs:.2f} s, ratio {ours / theirs:.3f}")


def jams() -> None:
    for name in ("door", "narrow_door", "gates", "counterflow"):
        table = sweep(WORKLOADS / f"{name}.yaml", "--seeds", 100)
        ranges = (f"{key} {min(values):.3g} to {max(values):.3g}" for key, values in table.items())
        print(f"{name}: {', '.join(ranges)}")


def large_plan(folder: Path, are_allotted: bool) -> None:
    """200 m square, with 400 pillars and 20 exits. Each person has one, or takes the nearest."""
    corners = [(10 * i + 4, 10 * j + 4) for i in range(20) for j in range(20)]
    pillars = shapely.union_all([shapely.box(x, y, x + 2, y + 2) for x, y in corners])
    places = [(20 * i + 9, y) for i in range(10) for y in (0, 199)]
    exits = [shapely.box(x, y, x + 2, y + 1) for x, y in places]
    goals = exits if are_allotted else [shapely.union_all(exits)]
    areas = {f"exit{i}": goal.wkt for i, goal in enumerate(goals)}
    crowd = {
        "count": 100_000,
        "params": {"goal": f"[{', '.join(areas)}][id % {len(areas)}]"},
        "signals": {"pos": "integrator(walk(1.34 * route(goal)), initial=scatter(floor))"},
        "record": [],
    }
    model = {
        "solver": {"method": "euler", "dt": 0.05},
        "floor": shapely.box(0, 0, 200, 200).difference(pillars).wkt,
        "areas": areas,
        "agents": {"crowd": crowd},
    }
    path = folder / "large.json"
    path.write_text(json.dumps(model))
    load, first_row, walked = child(BINARY, "check", path)[0], run(path, 0), run(path, 5)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{len(areas)} goals: {load=:.1f} s, {first_row=:.1f} s, {walked=:.1f} s, {peak:.0f} MB")


def speed_and_density() -> None:
    model = ROOT / "models" / "rimea" / "04_speed_and_density.yaml"
    table = sweep(model, "--vary", "people=0.25:5:0.25")
    figure, panel = plt.subplots(figsize=(6, 3.6), layout="constrained")
    panel.plot(table["people"], table["weidmann"], label="Weidmann")
    panel.plot(table["people"], table["speed"], "o", label="walk")
    panel.set(xlabel="people on each square metre", ylabel="mean speed, m/s", ylim=0)
    panel.legend()
    figure.savefig(ROOT / "docs" / "images" / "speed_and_density.png")
    worst = max(abs(a - b) for a, b in zip(table["speed"], table["weidmann"], strict=True))
    print(f"speed and density: at most {worst:.2f} m/s from Weidmann's curve")


if __name__ == "__main__":
    race()
    with tempfile.TemporaryDirectory() as scratch:
        large_plan(Path(scratch), are_allotted=False)
        large_plan(Path(scratch), are_allotted=True)
    speed_and_density()
    jams()
