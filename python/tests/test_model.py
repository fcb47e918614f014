import math
import os
import pickle
import signal
import threading

import numpy as np
import pytest

import blocktree

DECAY = {"params": {"rate": 1}, "signals": {"x": "integrator(-rate * x, initial=1)"}}
ENDLESS = {"solver": {"until": 1e12}, "signals": {"x": "integrator(sin(t))"}}


def test_the_circle_follows_its_closed_form(project):
    trace = blocktree.load(project / "models" / "circle.yaml").run()
    np.testing.assert_allclose(trace["x"], np.sin(trace["t"]), atol=1e-8)
    assert trace.failures == []
    assert list(trace.to_pandas().columns) == list(trace)


def test_other_numbers_give_what_a_fresh_load_gives():
    source = {
        "params": {"rate": 1, "n": 2},
        "signals": {"x": "integrator(noise(1) - rate * x, initial=sum(fill(1, n)))"},
        "expect": [{"always": "x > 1.5"}],
    }
    model = blocktree.load(source, until=1)
    # The last rate needs error control, and `n` sets a size.
    for rate, n, seed in [(2, 2, 0), (0, 2, 5), (3, 4, 5), (1000, 2, 1)]:
        options = {"params": {"rate": rate, "n": n}, "seed": seed}
        fresh = blocktree.load(source, until=1, **options).run()
        copy = pickle.loads(pickle.dumps(model.changed(**options)))
        for trace in model.run(**options), model.changed(**options).run(), copy.run():
            assert trace == fresh
            assert (trace.failures, trace.messages) == (fresh.failures, fresh.messages)


def test_other_numbers_are_checked():
    signals = {"y": "lowpass(1, tau=tau)", "on": "pwm(0.5, period=tau)"}
    model = blocktree.load({"params": {"tau": 1}, "signals": signals}, method="euler")
    assert model.changed(params={"tau": 2}).warnings == []
    assert "too large" in model.changed(params={"tau": 0.001}).warnings[0]
    with pytest.raises(blocktree.ModelError, match="above 0"):
        model.changed(params={"tau": -1})
    with pytest.raises(blocktree.ModelError, match="no param"):
        model.run(params={"tua": 1})


def test_options_change_one_run_only():
    model = blocktree.load(DECAY, until=1)
    assert model.run(params={"rate": np.float64(2)})["x"][-1] == pytest.approx(math.exp(-2))
    assert model.run(every=30)["t"].tolist() == [0, 0.3, 0.6, 0.9, 1]
    assert model.run() == model.run(engine="interpreter") != model.run(method="euler")
    with pytest.raises(TypeError, match="`untill` is no option"):
        model.run(untill=3)


def test_a_trace_has_symbols_vectors_agents_results_and_verdicts():
    trace = blocktree.load(
        {
            "solver": {"dt": 1, "until": 2},
            "signals": {"mood": "if(t < 1, 'calm', 'wild')", "p": ["t", "2 * t"]},
            "agents": {"ants": {"count": 2, "signals": {"pos": "[id, t]"}}},
            "tree": {"once": {"say": "hello"}},
            "results": {"last": "mood", "high": "peak(p.y)"},
            "expect": [{"always": "t < 2"}],
        }
    ).run()
    assert trace["mood"].tolist() == ["calm", "wild", "wild"]
    assert trace["p"].tolist() == [[0, 0], [1, 2], [2, 4]]
    assert trace.agents["ants"]["pos"][-2:].tolist() == [[0, 2], [1, 2]]
    assert (trace.results, trace.messages) == ({"last": "wild", "high": 4}, ["t = 0: hello"])
    assert "false at t = 2" in trace.failures[0]


def test_errors_have_the_text_of_the_command_line(tmp_path):
    (tmp_path / "m.yaml").write_text("signals:\n  speed: 1\n  a: sped\n")
    with pytest.raises(blocktree.ModelError, match=r"(?s)m\.yaml:3:6.*did you mean `speed`"):
        blocktree.load(tmp_path / "m.yaml")
    with pytest.raises(blocktree.RunError, match="at t = 1 `y` became infinite"):
        blocktree.load({"signals": {"y": "1 / (1 - t)"}}).run()


def test_a_simulation_is_read_written_and_restored():
    simulation = blocktree.load(
        {
            "symbols": ["slow", "fast"],
            "variables": {"gear": "slow"},
            "signals": {"x": "integrator(if(gear == fast, 10, 1))"},
            "agents": {"ants": {"count": 3, "variables": {"pos": [0, 0]}}},
            "tree": {"name": "plan", "slot": {"wait": 100}},
        }
    ).start()
    simulation.run_until(1)
    before = simulation.snapshot()
    simulation["gear"], simulation["ants.pos"] = "fast", [1, 2]
    simulation.step()
    assert (simulation.time, simulation["x"]) == (1.01, pytest.approx(1.1))
    assert simulation["ants.pos"].tolist() == [[1, 2]] * 3
    simulation.restore(before)
    assert simulation["gear"] == "slow"
    simulation.replace("plan", {"set": {"x": -5}})
    simulation.step()
    assert simulation["x"] == -5
    with pytest.raises(blocktree.ModelError, match="no symbol `warp`"):
        simulation["gear"] = "warp"


def test_callables_are_called_and_their_exceptions_get_through():
    source = {"solver": {"dt": 1, "until": 2}, "tree": {"call": "f", "args": ["t", 10]}}
    model = blocktree.load(source, functions={"f": lambda t, k: t + k})
    assert model.run()["tree"].tolist() == [10, 11, 12]
    with pytest.raises(ZeroDivisionError):
        model.run(functions={"f": lambda t, k: 1 / (t - 1)})


@pytest.mark.parametrize(
    "work",
    [
        lambda model: model.run(every=10**9),
        lambda model: model.start().run_until(math.inf),
        lambda model: blocktree.sweep(model, seeds=4),
    ],
)
def test_ctrl_c_ends_work_and_other_threads_run_meanwhile(work):
    model = blocktree.load(ENDLESS)
    # The timer could not fire if the work held the GIL.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        work(model)
    assert model.run(until=1)["t"][-1] == 1


def test_a_pickled_model_needs_no_files(tmp_path):
    (tmp_path / "u.csv").write_text("t,u\n0,0\n10,5\n")
    (tmp_path / "m.yaml").write_text("signals: {y: \"table('u.csv', u)\"}")
    packed = pickle.dumps(blocktree.load(tmp_path / "m.yaml"))
    for path in tmp_path.iterdir():
        path.unlink()
    assert pickle.loads(packed).run()["y"][-1] == 5


def test_an_unknown_solver_option_is_refused():
    with pytest.raises(TypeError, match="`step` is no option"):
        blocktree.load(DECAY, step=1)
    with pytest.raises(TypeError, match="`step` is no option"):
        blocktree.Model(blocktree._model.Recipe("{}", is_text=True, solver={"step": "1"}))


def test_an_unstable_step_is_warned_of():
    assert len(blocktree.load(DECAY, dt=3, until=30, method="euler").warnings) == 1


def test_an_error_has_its_code_places_and_hints_as_data():
    with pytest.raises(blocktree.ModelError) as refused:
        blocktree.parse("params: {speed: 1}\nsignals:\n  x: 2 * sped\n")
    for error in refused.value, pickle.loads(pickle.dumps(refused.value)):
        assert error.code == "invalid-model"
        [detail] = error.details
        assert detail.places == [blocktree.Location("<model>", line=3, column=10)]
        assert "`sped`" in detail.message
        assert "`speed`" in detail.hint

    with pytest.raises(blocktree.RunError) as failed:
        blocktree.parse("signals:\n  x: integrator(sqrt(1 - t))\n").run()
    assert failed.value.code == "not-finite"
    assert failed.value.details[0].places[0].line == 2
