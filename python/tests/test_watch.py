"""`Simulation.watch`, as its page meets it."""

import json
import time
import urllib.error
import urllib.request
from typing import Any

import pytest

import blocktree

MODEL = {
    "solver": {"dt": 0.1, "until": 1000},
    "variables": {"stop": 0},
    "commands": {"speed": 0},
    "signals": {"x": "integrator(speed - x + noise())"},
    "tree": {
        "guard": "not stop",
        "do": {"sequence": [{"wait": 1}, {"say": "off"}, {"action": {"speed": 1}}]},
    },
}


class Page:
    def __init__(self, address: str) -> None:
        self.address = address
        self.latest = 0
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def next(self) -> Any:
        with self.opener.open(f"{self.address}next?after={self.latest}") as reply:
            self.latest = int(reply.headers["X-Number"])
            message = reply.read()
        _, body = json.loads(message[4 : 4 + int.from_bytes(message[:4], "little")])
        return body["contents"]

    def at(self, row: int) -> Any:
        while (run := self.next())["firstRow"] + run["lastRow"] != row:
            pass
        return run


def test_a_page_gets_each_row_with_the_tree_and_the_blackboard() -> None:
    simulation = blocktree.load(MODEL).start()
    page = Page(simulation.watch(browser=False))
    page.at(0)
    simulation.run_until(2)
    run = page.at(20)
    (cast,) = run["casts"]
    assert run["firstRow"] == 0
    assert [node["kind"] for node in cast["nodes"]] == [
        "guard",
        "sequence",
        "wait",
        "say",
        "action",
    ]
    assert {value["name"] for value in cast["values"]} == {"stop", "speed", "x"}
    assert [line["row"] for line in run["lines"]] == [10]
    assert simulation.take_messages() == ["t = 1: off"]

    simulation.restart()
    simulation.step()
    assert page.at(1)["lines"] == []


def test_rows_that_nobody_looks_at_are_not_kept() -> None:
    simulation = blocktree.load(MODEL).start()
    page = Page(simulation.watch(browser=False))
    simulation.run_until(500)
    time.sleep(0.3)
    simulation.step()
    assert page.at(5001)["lastRow"] <= 1


def test_watching_changes_no_value() -> None:
    plain, watched = (blocktree.load(MODEL).start() for _ in range(2))
    for simulation in (plain, watched):
        simulation.run_until(0.5)
    before = watched.snapshot()
    watched.watch(browser=False)
    watched.run_until(9)
    watched.restore(before)
    for simulation in (plain, watched):
        simulation.run_until(3)
        simulation["stop"] = 1
        simulation.run_until(4)
    assert watched["x"] == plain["x"]


def test_the_page_needs_its_secret() -> None:
    simulation = blocktree.load(MODEL).start()
    page = Page(simulation.watch(browser=False).rsplit("/", 2)[0] + "/")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        page.next()
