"""A call of each function and method that the released manual names."""

import math
import pickle

import numpy as np
import pytest
from distributed import Client

import blocktree

DECAY = {
    "solver": {"dt": 0.1, "until": 1},
    "params": {"rate": 1, "push": 0},
    "signals": {"x": "integrator(push - rate * x, initial=1)"},
    "results": {"end": "x", "miss": "abs(x - 0.4)"},
    "expect": [{"finally": "x < 0.5"}],
}


def close(value):
    return pytest.approx(value, rel=1e-4)


def test_running(tmp_path):
    path = tmp_path / "ants.yaml"
    path.write_text("agents: {ants: {count: 2, signals: {pos: '[id, t]'}}}\ntree: {say: hi}")
    trace = blocktree.load(path, dt=1, until=2, record=["2 * t"]).run(every=2)
    assert list(trace.to_pandas()) == ["t", "2 * t"]
    assert trace.agents["ants"]["pos"].tolist() == [[0, 0], [1, 0], [0, 2], [1, 2]]
    assert trace.messages[0] == "t = 0: hi"

    model = pickle.loads(pickle.dumps(blocktree.load(DECAY))).changed(method="rk45", seed=1)
    assert model.warnings == []
    state = tmp_path / "state.json"
    trace = model.run(params={"rate": 2}, until=0.2, rtol=1e-8, atol=1e-9, max_step=1, save=state)
    assert trace["x"] == close(np.exp(-2 * trace["t"]))
    assert len(trace.failures) == 1
    rest = model.run(start_from=state, engine="interpreter", threads=1)
    assert rest.results["end"] == close(math.exp(-2))


def test_errors():
    with pytest.raises(blocktree.ModelError) as refused:
        blocktree.parse("params: {speed: 1}\nsignals: {x: 2 * sped}")
    assert refused.value.code == "invalid-model"
    assert refused.value.details[0].places[0].line == 2
    with pytest.raises(blocktree.RunError) as failed:
        blocktree.parse("signals: {x: integrator(sqrt(1 - t))}").run()
    assert isinstance(failed.value, blocktree.Error)


def test_stepping():
    model = {
        "solver": {"dt": 1},
        "variables": {"gain": 1},
        "signals": {"x": "integrator(gain)"},
        "tree": {"name": "plan", "slot": {"name": "twice", "call": "double", "args": ["x"]}},
    }
    simulation = blocktree.load(model, functions={"double": lambda x: 2 * x}).start()
    start = simulation.snapshot()
    simulation.run_until(1)
    simulation["gain"] = 5
    simulation.step()
    assert (simulation.time, simulation["x"], simulation["twice"]) == (2, 6, 12)
    simulation.restore(start)
    simulation.replace("plan", {"say": "new"})
    simulation.spawn({"say": "goal"})
    simulation.step()
    assert simulation.take_messages() == ["t = 1: new", "t = 1: goal"]


def test_sweeping():
    table = blocktree.sweep(DECAY, {"rate": "0:2:1"}, seeds=2, margins=True)
    assert table["end"] == close(np.exp(-table["rate"]))
    assert table["margin"] == close(0.5 - table["end"])
    assert table["seed"].tolist() == [0, 1] * 3
    assert table["expect"].tolist() == ["fail"] * 2 + ["pass"] * 4
    assert (table.warnings, table.row_warnings) == ([], {})
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        remote = blocktree.sweep(DECAY, {"rate": [0, 1, 2]}, seeds=2, margins=True, client=client)
    assert remote == table

    assert len(blocktree.sweep(DECAY, {"rate": (1, 2)}, sample=5)["end"]) == 5
    assert blocktree.sweep(DECAY, cases=[{"rate": 2}])["end"] == close([math.exp(-2)])
    search = blocktree.sweep(DECAY, {"rate": (0, 3)}, find=100)
    assert (search["expect"][search.found], search.closest) == ("fail", None)


def test_analysing(tmp_path):
    model = blocktree.load(DECAY)
    steady = model.trim(free={"push": (0, 5)}, where=["x == 2"], save=tmp_path / "state.json")
    assert steady["params"]["push"] == close(2)
    assert model.bode("push", "x", omega=[1])["responses"][0]["phase"] == close([-45])
    assert model.margins("x")["phase_margin"] == close(90)
    data = tmp_path / "data.csv"
    data.write_text("t,x\n0,1\n0.5,0.367879\n1,0.135335\n")
    assert model.fit(data, ["rate"])["params"]["rate"] == close(2)
    assert model.minimize("miss", {"rate": (0, 3)})["params"]["rate"] == close(-math.log(0.4))
