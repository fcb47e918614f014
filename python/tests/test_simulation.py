"""One model, driven from outside."""

import math
import multiprocessing
import pickle
import shutil
import subprocess
import threading

import numpy as np
import pytest

import blocktree

METHODS = [None, "euler", "rk4", "backward_euler", "rk45", "auto"]
PULSES = [0, 0, 1, 0, 0, 1, 1, 0, 0]
SPRING = {
    "solver": {"dt": 0.1, "until": 5},
    "params": {"k": 4, "gains": [1, 2], "double": "2 * k"},
    "variables": {"push": 0},
    "signals": {
        "x": "integrator(v, initial=random())",
        "v": "integrator(push + noise() - k * x - dot(gains, [v, 0.1 * v]))",
    },
}


def solver(method, **settings):
    return settings | ({"method": method} if method else {})


def rows(simulation, names, count):
    kept = []
    for _ in range(count):
        simulation.step()
        kept.append([simulation[name] for name in names])
    return kept


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("inputs", [[], ["u"]])
def test_what_the_host_sets_is_seen_as_if_a_tree_had_set_it(method, inputs):
    signals = {
        "edge": "rising(u > 0)",
        "slope": "derivative(u)",
        "late": "delay(u)",
        "total": "integrator(slope)",
        "since_edge": "integrator(1, reset=u > 0, to=0)",
    }
    count = {"sequence": ["edge", {"set": {"edges": "edges + 1"}}]}
    model = {"solver": solver(method, dt=1), "variables": {"u": 0, "edges": 0}, "signals": signals}
    feed = {
        "params": {"all": [0, *PULSES]},
        "tree": {"sequence": [{"set": {"u": "all[t]"}}, count]},
    }
    inside = blocktree.load(model | feed, until=len(PULSES)).start()
    outside = blocktree.load(model | {"tree": count}).start(inputs=inputs)
    for u in PULSES:
        outside["u"] = u
        assert outside["u"] == u
        [got], [wanted] = (rows(it, [*signals, "edges"], 1) for it in (outside, inside))
        assert got == pytest.approx(wanted, abs=1e-9)
    assert outside["edges"] == 2


@pytest.mark.parametrize("method", METHODS)
def test_what_is_continuous_follows_a_write_at_once(method):
    signals = {"twice": "2 * u", "held": "hold(u)", "x": "integrator(twice + held)"}
    model = {"solver": solver(method, dt=1), "variables": {"u": 0}, "signals": signals}
    simulation = blocktree.load(model).start()
    simulation["u"] = 1
    assert (simulation["twice"], simulation["held"]) == (2, 0)
    assert rows(simulation, ["x", "held"], 2) == [pytest.approx([2, 1]), pytest.approx([5, 1])]


@pytest.mark.parametrize("method", METHODS)
def test_a_write_of_the_same_value_changes_nothing(method):
    signals = {
        "x": "integrator(sin(3 * t) * u - late + limited + control + solved)",
        "late": "transport_delay(x, time=0.25)",
        "limited": "rate_limit(x, 1)",
        "control": "sampled(pid(1 - x, kp=1, ki=1), period=0.3)",
        "solved": "u - 0.5 * solved^3 + relay(x, -0.2, 0.2)",
        "height": "integrator(speed, initial=1)",
        "speed": "integrator(-9, reset=height < 0, to=-0.8 * speed)",
    }
    source = {"solver": solver(method, dt=0.1, until=2), "variables": {"u": 1}, "signals": signals}
    model = blocktree.load(source)
    simulation = model.start(trace=True)
    while not simulation.is_finished:
        before = [simulation[name] for name in signals]
        simulation["u"] = 1
        assert [simulation[name] for name in signals] == before
        simulation.step()
    assert simulation.trace == model.run()


def test_long_vectors_are_inputs_and_params_too():
    signals = {"u": "fill(t + 1, 300)", "x": "integrator(u * weights)"}
    source = {"params": {"weights": list(range(300))}, "signals": signals}
    model = blocktree.load(source, dt=1, method="euler")
    simulation = model.start(inputs="u")
    simulation["u"] = np.arange(300)
    simulation.step()
    simulation["weights"] = np.ones(300)
    simulation.step()
    assert simulation["x"].tolist() == [2 * at for at in range(300)]
    assert model.run(params={"weights": np.full(300, 3)})["x[5]"][1] == 3


def test_a_write_can_end_a_run_and_take_that_back():
    model = {"solver": {"stop_when": "u > 0"}, "variables": {"u": 0}}
    simulation = blocktree.load(model).start()
    simulation["u"] = 1
    assert simulation.is_finished
    simulation["u"] = 0
    assert not simulation.is_finished


def test_an_integrator_that_restarts_or_is_sampled_keeps_what_is_written():
    signals = {
        "a": {"restart": True, "integrator": 1},
        "b": {"sampled": {"name": "c", "integrator": 1}, "period": 2},
    }
    simulation = blocktree.load({"solver": {"dt": 1}, "signals": signals}).start()
    simulation["a"] = simulation["c"] = 10
    assert rows(simulation, ["a", "c"], 2) == [[11, 10], [12, 12]]


@pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler")
def test_inputs_give_the_rows_of_the_exported_c(tmp_path):
    model = blocktree.load(
        {
            "solver": {"dt": 0.25, "until": 5, "method": "rk4"},
            "commands": {"heater": 0},
            "signals": {
                "temp": "integrator(heater + temp * temp, initial=25)",
                "smooth": "lowpass(temp, tau=1, initial=temp)",
                "slope": "derivative(temp)",
            },
            "tree": {"guard": "smooth < 20", "do": {"action": {"heater": "1 - slope"}}},
        }
    )
    outputs = ["smooth", "slope", "heater"]
    files = model.export(tmp_path, inputs="temp", outputs=outputs)
    sources = [file for file in files if file.suffix == ".c"]
    subprocess.run(["cc", *sources, "-lm", "-o", tmp_path / "m"], check=True)
    temps = np.random.default_rng(1).uniform(15, 23, 21).tolist()
    lines = [f"{row / 4},{temp}" for row, temp in enumerate(temps)]
    (tmp_path / "in.csv").write_text("\n".join(["t,temp", *lines, ""]))
    printed = subprocess.check_output([tmp_path / "m", tmp_path / "in.csv"], text=True)
    wanted = np.loadtxt(printed.splitlines(), delimiter=",", skiprows=1)[:, 1:]

    # The plant that is cut off would blow up.
    simulation = model.start(inputs={"temp": temps[0]}, record=outputs, trace=True)
    for temp in temps[1:]:
        simulation["temp"] = temp
        simulation.step()
    assert np.column_stack([simulation.trace[name] for name in outputs]).tolist() == wanted.tolist()
    assert model.start(inputs="temp")["smooth"] == 25
    with pytest.raises(blocktree.ModelError, match="did you mean `temp`"):
        model.start(inputs="tmp")


def test_agents_and_elements_are_read_and_written_one_by_one():
    group = {"count": 3, "variables": {"hp": 5, "pos": [0, 0], "mood": "'calm'", "box": "queue(2)"}}
    model = {"symbols": ["calm", "wild"], "variables": {"m": [[1, 2], [3, 4]]}}
    simulation = blocktree.load(model | {"agents": {"a": group}}).start()
    with pytest.raises(ValueError, match="read-only"):
        simulation["a.hp"][1] = 0
    simulation["a[1].hp"] = 0
    simulation["a[2].pos"] = np.array([1.0, 2.0])
    simulation["a[0].pos[1]"] = 7
    simulation["a[1].mood"] = "wild"
    simulation["a[2].box"] = [1, 9, 0]
    simulation["m"] = simulation["m"].T
    assert (simulation["a.hp"].tolist(), simulation["a[1].hp"]) == ([5, 0, 5], 0)
    assert simulation["a.pos"].tolist() == [[0, 7], [0, 0], [1, 2]]
    assert simulation["a.mood"].tolist() == ["calm", "wild", "calm"]
    assert simulation["a.box"].tolist() == [[0, 0, 0], [0, 0, 0], [1, 9, 0]]
    assert simulation["m[0]"].tolist() == [1, 3]
    for name in "a[3].hp", "a[-1].hp", "m[0].x", "a[0].hp[0]", "a[0", "a[0].":
        assert name not in simulation
        with pytest.raises(blocktree.ModelError):
            simulation[name]
    with pytest.raises(blocktree.ModelError, match="finite"):
        simulation["a.hp"] = [1, math.nan, 1]


def test_the_active_agents_are_told():
    group = {"count": 3, "active": "t <= id"}
    simulation = blocktree.load({"solver": {"dt": 1}, "agents": {"a": group}}).start()
    simulation.run_until(2)
    assert simulation.active("a").tolist() == [False, False, True]
    assert (simulation["a.active"].tolist(), simulation["a[2].active"]) == ([0, 0, 1], 1)


@pytest.mark.parametrize("method", METHODS)
def test_a_param_that_is_set_acts_from_then_on(method):
    model = {
        "solver": solver(method, dt=0.5),
        "params": {"k": 1, "double": "2 * k", "gains": [1, 1], "n": 2},
        "signals": {"x": "integrator(double + gains[1])", "v": "integrator(fill(1, n))"},
    }
    simulation = blocktree.load(model).start()
    for name, value in ("k", 1), ("k", 2), ("gains[1]", 10), ("double", 0):
        simulation[name] = value
        simulation.run_until(simulation.time + 1)
    assert simulation["x"] == pytest.approx(3 + 5 + 14 + 10)
    with pytest.raises(blocktree.ModelError, match="sets a size"):
        simulation["n"] = 3
    with pytest.raises(blocktree.ModelError, match="cannot be set"):
        blocktree.load({"signals": {"y": "t"}}).start()["y"] = 1
    simulation.restart(params={"n": 3})
    assert (simulation["v"].tolist(), simulation["k"]) == ([0, 0, 0], 2)


def test_a_restart_is_a_fresh_start():
    simulation = blocktree.load(SPRING).start()
    for seed, k in (1, 4), (2, 9), (3, 1e5), (2, 4):
        simulation.restart(seed=seed, params={"k": k, "gains": [k / 4, 0]})
        fresh = blocktree.load(SPRING, seed=seed, params={"k": k, "gains": [k / 4, 0]}).run()
        assert [x for [x] in rows(simulation, ["x"], 50)] == fresh["x"][1:].tolist()
        assert simulation.is_finished
    with pytest.raises(blocktree.ModelError, match="own shape"):
        simulation.restart(params={"gains": [1, 2, 3]})


@pytest.mark.parametrize("method", METHODS)
def test_a_run_need_not_end(method):
    model = blocktree.load({"solver": solver(method, dt=1), "signals": {"x": "integrator(1)"}})
    simulation = model.start(until=math.inf)
    simulation.run_until(5000)
    assert (simulation["x"], simulation.is_finished) == (pytest.approx(5000), False)
    with pytest.raises(blocktree.ModelError, match="never end"):
        model.run(until=math.inf)
    with pytest.raises(blocktree.ModelError, match="never end"):
        blocktree.sweep(model, seeds=2, until=math.inf)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [4, 900])
def test_a_pickled_snapshot_goes_on_to_the_same_bits(method, k):
    source = SPRING | {"tree": {"name": "plan", "slot": {"call": "f"}}}
    options = solver(method, functions={"f": lambda: 1})
    simulation = blocktree.load(source, **options).start(seed=3)
    simulation["k"] = k
    simulation.run_until(0.5)
    simulation.replace("plan", {"action": {"push": "push + 1"}})
    simulation.step()
    simulation["push"] = 2
    packed = pickle.dumps(simulation.snapshot())
    wanted = rows(simulation, ["x", "push", "k"], 9)
    for other in simulation, blocktree.load({"signals": {"y": 1}}, **options).start():
        other.restore(pickle.loads(packed))
        assert rows(other, ["x", "push", "k"], 9) == wanted


def test_failures_come_as_they_happen():
    checks = [{"always": "t < 3"}, {"finally": "t < 0"}, {"eventually": "t < 0", "within": 5}]
    simulation = blocktree.load({"solver": {"dt": 1, "until": 7}, "expect": checks}).start()
    counts = []
    while not simulation.is_finished:
        simulation.step()
        counts.append(len(simulation.failures))
    assert counts == [0, 0, 1, 1, 2, 2, 3]


def test_a_stepped_run_gives_the_trace_and_the_pictures_of_a_whole_one(project):
    model = blocktree.load(project / "models" / "thermostat.yaml", until=100)
    simulation = model.start(trace=True)
    simulation.step()
    early = simulation.trace
    simulation.run_until(math.inf)
    stepped, whole = simulation.trace, model.run()
    assert stepped == whole
    assert (stepped.results, len(early["t"])) == (whole.results, 2)
    assert stepped.plot() == whole.plot() != early.plot()
    assert stepped.replay() == whole.replay()


def test_a_recording_outlasts_edits_snapshots_and_errors():
    source = {
        "solver": {"dt": 1},
        "variables": {"u": 1},
        "signals": {"y": "1 / u"},
        "tree": {"name": "plan", "slot": {"name": "old", "say": "hi"}},
    }
    simulation = blocktree.load(source).start(trace=True)
    simulation.step()
    snapshot = simulation.snapshot()
    simulation.run_until(5)
    simulation.restore(snapshot)
    simulation.replace("plan", {"name": "new", "set": {"u": "u + 1"}})
    simulation.step()
    simulation["u"] = -1
    with pytest.raises(blocktree.RunError):
        simulation.step()
    trace = simulation.trace
    assert (trace["t"].tolist(), trace["y"].tolist()) == ([0, 1, 2], [1, 1, 0.5])
    assert trace.messages[0] == simulation.take_messages()[0] == "t = 0: hi"
    assert "The replay ends here" in trace.replay()


def test_a_snapshot_from_another_branch_gets_no_false_past():
    source = {"solver": {"dt": 1}, "variables": {"u": 0}, "signals": {"x": "integrator(u)"}}
    simulation = blocktree.load(source).start(trace=True)
    simulation.step()
    fork = simulation.snapshot()
    simulation["u"] = 1
    simulation.run_until(3)
    slow = simulation.snapshot()
    for speed in (3, 2):
        simulation.restore(fork)
        simulation["u"] = speed
        simulation.run_until(4)
    assert simulation.trace["x"].tolist() == [0, 0, 2, 4, 6]
    simulation.restore(slow)
    simulation.step()
    assert simulation.trace["x"].tolist() == [2, 3]


class Drive:
    def __init__(self):
        self.log = []

    def start(self, goal, t):
        self.log.append(("start", goal, t))

    def __call__(self, goal, t):
        return blocktree.RUNNING if t < 5 else blocktree.SUCCESS

    def halt(self, goal, t):
        self.log.append(("halt", goal, t))


@pytest.mark.parametrize("engine", ["native", "interpreter"])
def test_a_function_is_a_whole_action(engine):
    action = {"name": "go", "perform": "drive", "args": ["if(t < 2, 'dock', 'door')", "t"]}
    source = {"solver": {"dt": 1, "until": 5}, "tree": {"guard": "t != 2", "do": action}}
    drive = Drive()
    trace = blocktree.load(source, functions={"drive": drive}, engine=engine).run(
        record=["go.running", "go.successes"]
    )
    assert drive.log == [("start", "dock", 0), ("halt", "dock", 1), ("start", "door", 3)]
    assert trace["go.running"].tolist() == [1, 1, 0, 1, 1, 0]
    assert trace["go.successes"][-1] == 1
    assert pickle.loads(pickle.dumps(blocktree.RUNNING)) == blocktree.RUNNING
    with pytest.raises(blocktree.RunError, match="write `perform`"):
        blocktree.load({"tree": {"call": "f"}}, functions={"f": lambda: blocktree.RUNNING}).run()


def test_functions_are_called_on_the_caller_s_thread_and_only_once():
    threads = []
    source = {"solver": {"dt": 1, "until": 2}, "signals": {"x": "t"}, "tree": {"call": "f"}}
    model = blocktree.load(source, functions={"f": lambda: threads.append(threading.get_ident())})
    model.start().run_until(2)
    trace = model.run()
    assert "<svg" in trace.plot()
    with pytest.raises(ValueError, match="replay=True"):
        trace.replay()
    assert "<html" in model.run(replay=True).replay()
    assert threads == [threading.get_ident()] * 9
    crowd = {"agents": {"a": {"count": 2000, "tree": {"call": "f"}}}}
    blocktree.load(
        crowd, until=0, functions={"f": lambda: threads.append(threading.get_ident())}
    ).run()
    assert threads[9:] == [threading.get_ident()] * 2000


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_crowd_goes_on_in_a_forked_child():
    pos = "integrator(sum_near(away, radius=1.5), initial=[id % 60, floor(id / 60)])"
    source = {
        "solver": {"method": "euler"},
        "agents": {"a": {"count": 3000, "signals": {"pos": pos}}},
    }
    simulation = blocktree.load(source, threads=2).start()
    simulation.step()
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(rows(simulation, ["a.pos"], 2)), daemon=True)
    child.start()
    assert np.array_equal(results.get(timeout=60), rows(simulation, ["a.pos"], 2))
