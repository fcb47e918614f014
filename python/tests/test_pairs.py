"""Each kind of model under each part of the package. All of them give `y = exp(-k t)`."""

import pickle

import numpy as np
import pytest

import blocktree

KINDS = {
    "a loop": "signals: {gain: (1 + gain) / 2, y: 'integrator(-k * gain * abs(y), initial=1)'}",
    "a tree": """
commands: {gain: 0}
signals: {y: 'integrator(-k * gain * y, initial=1)'}
tree: {action: {gain: 1}}
""",
    "neighbours": """
signals: {y: mean(g.x)}
agents:
  g:
    count: 2
    signals: {pos: [id, 0], x: 'integrator(-k * sum_near(other.x, radius=2), initial=1)'}
""",
    "a floor": """
floor: POLYGON ((0 0, 99 0, 99 4, 0 4, 0 0))
areas: {out: 'POLYGON ((98 0, 99 0, 99 4, 98 4, 98 0))'}
signals: {y: exp(1 - g.pos.x)}
agents: {g: {signals: {pos: 'integrator(walk(k * route(out)), initial=[1, 2])'}}}
""",
}
HEAD = "params: {k: 1}\nrecord: [y]\nresults: {end: y}\nexpect: [finally: y < 0.2]\n"


def close_to_exp(exponent):
    return pytest.approx(np.exp(exponent), rel=1e-4)


@pytest.fixture(params=["rk4", "auto"])
def method(request):
    return request.param


@pytest.fixture(params=KINDS)
def model(request, method):
    return blocktree.parse(HEAD + KINDS[request.param], method=method, dt=0.05, until=2)


def test_it_runs_also_after_pickling(model):
    trace = pickle.loads(pickle.dumps(model)).run()
    assert trace["y"] == close_to_exp(-trace["t"])


def test_it_steps_and_goes_back(model):
    simulation = model.start()
    simulation.run_until(1)
    snapshot = simulation.snapshot()
    simulation.run_until(2)
    simulation.restore(snapshot)
    simulation.run_until(1.5)
    assert simulation["y"] == close_to_exp(-1.5)


def test_a_sweep_and_a_search_start_from_a_saved_state(model, tmp_path):
    path = tmp_path / "half.json"
    model.run(until=1, save=path)
    table = blocktree.sweep(model, {"k": [1, 2]}, start_from=path)
    assert table["end"] == close_to_exp([-2, -3])
    search = blocktree.sweep(model, {"k": "0.1:2"}, find=40, start_from=path)
    assert search["k"][search.found] < np.log(5) - 1


def test_it_is_fitted(model, tmp_path):
    path = tmp_path / "seen.csv"
    path.write_text(f"t,y\n1,{np.exp(-1.5)}\n2,{np.exp(-3)}\n")
    assert model.fit(path, ["k"])["params"]["k"] == pytest.approx(1.5, abs=1e-4)
