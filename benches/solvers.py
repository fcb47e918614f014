"""Times `method: auto` against SUNDIALS at equal accuracy, and draws the work-precision picture.

Needs a release build, cc, matplotlib, and an optimised SUNDIALS 7 such as conda-forge's.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
from timing import BINARY, ROOT, WORKLOADS, child

TOLERANCES = [10 ** (-n / 2) for n in range(8, 25)]
DRAWN_TOLERANCES = [10.0**-n for n in range(4, 10)]
ACCURACY = 1e-6
CELLS = 2000
TURNS = 3

# Given a tolerance and a number of runs: the CPU seconds of each run, and two final states.
Solve = Callable[[float, int], tuple[float, list[float]]]


@dataclass
class Problem:
    signals: dict[str, str]
    until: float
    runs: int


def brusselator() -> dict[str, str]:
    def spread(name: str, at: int, edge: int) -> str:
        left, right = (f"{name}{i}" if 0 <= i < CELLS else edge for i in (at - 1, at + 1))
        return f"{(CELLS + 1) ** 2 / 50} * ({left} - 2 * {name}{at} + {right})"

    signals = {}
    for i in range(CELLS):
        made, first = f"u{i} * u{i} * v{i}", f"nudge + sin(2 * pi * {i + 1} / {CELLS + 1})"
        signals[f"u{i}"] = f"integrator(1 + {made} - 4 * u{i} + {spread('u', i, 1)}, {first})"
        signals[f"v{i}"] = f"integrator(3 * u{i} - {made} + {spread('v', i, 3)}, 3)"
    return signals | {"a": f"u{CELLS // 2}", "b": f"v{CELLS // 2}"}


ARENSTORF = {
    "m": "0.012277471",
    "n": "1 - m",
    "p": "(a + m) * (a + m) + b * b",
    "q": "(a - n) * (a - n) + b * b",
    "p3": "p * sqrt(p)",
    "q3": "q * sqrt(q)",
    "a": "integrator(va, initial=0.994 * nudge)",
    "b": "integrator(vb)",
    "va": "integrator(a + 2 * vb - n * (a + m) / p3 - m * (a - n) / q3)",
    "vb": "integrator(b - 2 * va - n * b / p3 - m * b / q3, initial=-2.00158510637908)",
}
ROBERTSON = {
    "a": "integrator(1e4 * y * b - 0.04 * a, initial=nudge)",
    "y": "integrator(0.04 * a - 1e4 * y * b - 3e7 * y * y)",
    "b": "integrator(3e7 * y * y)",
}
VAN_DER_POL = {
    "a": "integrator(b, initial=2 * nudge)",
    "b": "integrator(1000 * (1 - a * a) * b - a)",
}
PROBLEMS = {
    "arenstorf": Problem(ARENSTORF, until=17, runs=1000),
    "robertson": Problem(ROBERTSON, until=4e5, runs=2000),
    "van_der_pol": Problem(VAN_DER_POL, until=2000, runs=500),
    "brusselator": Problem(brusselator(), until=10, runs=20),
}


def in_blocktree(
    binary: Path, path: Path, problem: Problem, rtol: float, runs: int
) -> tuple[float, list[float]]:
    times = {"dt": problem.until, "until": problem.until}
    model = {
        "solver": {"method": "auto", "rtol": rtol, "atol": rtol / 1000} | times,
        # Each run differs a little, so that none could be spared.
        "params": {"run": 0, "nudge": "1 + 1e-15 * run"},
        "signals": problem.signals,
        "results": {"first": "a", "second": "b"},
    }
    path.write_text(json.dumps(model))
    flags = ["--vary", f"run=0:{runs - 1}:1", "--threads", "1", "--csv", "-"]
    seconds, table = child(binary, "sweep", path, *flags)
    row = next(csv.DictReader(table.splitlines()))
    return seconds / runs, [float(row["first"]), float(row["second"])]


def in_sundials(program: Path, name: str, rtol: float, runs: int) -> tuple[float, list[float]]:
    seconds, text = child(program, name, rtol, runs)
    return seconds / runs, [float(word) for word in text.split()]


def error(found: list[float], exact: list[float]) -> float:
    return max(abs(a - b) / max(1, abs(b)) for a, b in zip(found, exact, strict=True))


def loosest(solve: Solve, exact: list[float]) -> float:
    """The first of three tolerances in a row that are accurate enough, since one may be by luck."""
    good = 0
    for at, rtol in enumerate(TOLERANCES):
        good = good + 1 if error(solve(rtol, 1)[1], exact) <= ACCURACY else 0
        if good == 3:
            return TOLERANCES[at - 2]
    raise SystemExit(f"no tolerance gives an error below {ACCURACY}")


def main(binary: Path, prefix: Path, scratch: Path) -> None:
    program = scratch / "sundials"
    paths = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    libraries = [f"-lsundials_{name}" for name in ("cvode", "arkode", "nvecserial", "core")]
    child("cc", "-O2", WORKLOADS / "sundials.c", "-o", program, *paths, *libraries, "-lm")

    figure, panels = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
    print("| problem | blocktree, us | SUNDIALS, us | ratio |\n|---|---|---|---|")
    for panel, (name, problem) in zip(panels.flat, PROBLEMS.items(), strict=True):
        sides: dict[str, Solve] = {
            "blocktree": partial(in_blocktree, binary, scratch / "model.json", problem),
            "SUNDIALS": partial(in_sundials, program, name),
        }
        exact = sides["SUNDIALS"](1e-13, 1)[1]
        timers = [partial(solve, loosest(solve, exact), problem.runs) for solve in sides.values()]
        turns = [[timer()[0] for timer in timers] for _ in range(TURNS)]
        ours, theirs = (min(side) * 1e6 for side in zip(*turns, strict=True))
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)

        for label, solve in sides.items():
            points = [solve(rtol, problem.runs) for rtol in DRAWN_TOLERANCES]
            errors = [error(found, exact) for _, found in points]
            panel.loglog(errors, [seconds * 1e6 for seconds, _ in points], "o-", label=label)
        panel.set(title=name, xlabel="error at the end", ylabel="microseconds a run")
        panel.legend()
    figure.savefig(ROOT / "docs" / "images" / "work_precision.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sundials", type=Path, help="the folder with its include/ and lib/")
    parser.add_argument("--bin", type=Path, default=BINARY)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.bin, arguments.sundials.resolve(), Path(folder))
