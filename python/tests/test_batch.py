"""Each instance of a batch is held against a lone simulation that is treated alike."""

import numpy as np
import pytest

import blocktree

SOURCE = {
    "solver": {"dt": 0.05, "until": 1.5, "stop_when": "x > 1.2"},
    "params": {"k": 4, "gains": [1, 2], "other": 1, "double": "2 * k"},
    "variables": {"push": 0, "edges": 0, "mood": "'calm'"},
    "signals": {
        "x": "integrator(v, initial=random())",
        "v": "integrator(other * push + noise() - double * x - dot(gains, [v, sensed]), lower=-9)",
        "sensed": "x + 1",
        "edge": "rising(push > 0)",
        "root": "sqrt(9 + push)",
    },
    "tree": {
        "sequence": [
            "edge",
            {"set": {"edges": "edges + 1", "mood": "'wild'"}},
            "edges == 3",
            {"say": "three"},
        ]
    },
    "expect": [{"always": "edges < 2"}],
}
NAMES = ["x", "v", "edges", "edge", "mood", "gains", "double"]


def assert_alike(batch, lone):
    values = {name: batch[name] for name in NAMES}
    for at, simulation in enumerate(lone):
        assert (batch.time[at], batch.is_finished[at]) == (simulation.time, simulation.is_finished)
        for name in NAMES:
            assert np.array_equal(values[name][at], simulation[name]), (at, name)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"method": "euler"}, 70),
        ({"method": "rk4", "inputs": ["sensed"]}, 9),
        ({}, 9),
        ({"method": "rk45"}, 5),
        ({"method": "backward_euler"}, 5),
        ({"method": "euler", "engine": "interpreter"}, 5),
        ({"method": "euler"}, 1),
    ],
)
def test_each_instance_has_the_bits_of_a_lone_run(options, count):
    draws = np.random.default_rng(count)
    options = dict(options)
    inputs = options.pop("inputs", [])
    model = blocktree.load(SOURCE, **options)
    # With no method named, the stiffest need error control.
    ks = np.geomspace(1, 30 if options else 3000, count)
    batch = model.batch(count, vary={"k": ks}, inputs=inputs)
    lone = [model.start(params={"k": k}, seed=at, inputs=inputs) for at, k in enumerate(ks)]
    for row in range(40):
        for name in "push", *inputs:
            batch[name] = values = draws.uniform(-1, 1, count)
            for simulation, value in zip(lone, values, strict=True):
                simulation[name] = value
        at = int(draws.integers(count))
        if row % 5 == 1:
            batch.restart(at, seed=row, params={"gains": [row / 9, 1]})
            lone[at].restart(seed=row, params={"gains": [row / 9, 1]})
        if row % 7 == 3:
            name = ["other", "v", "double"][row % 3]
            batch[at, name] = lone[at][name] = -10 if name == "v" else 0.5
        if row % 9 == 0:
            assert_alike(batch, lone)
        batch.step()
        for simulation in lone:
            simulation.step()
        assert_alike(batch, lone)
    for at, simulation in enumerate(lone):
        assert batch.failures(at) == simulation.failures
        said = [line for line in simulation.take_messages() if "method" not in line]
        assert batch.take_messages(at) == said


def test_one_that_fails_leaves_the_others_be():
    model = blocktree.load(SOURCE, method="euler")
    batch, sound = model.batch(8), model.batch(8)
    lone = model.start(seed=3)
    batch[3, "push"] = lone["push"] = -10
    with pytest.raises(blocktree.RunError) as failed:
        lone.step()
    for _ in range(3):
        batch.step()
        sound.step()
    assert {at: str(error) for at, error in batch.errors.items()} == {3: str(failed.value)}
    assert np.isnan(batch["x"][3]) and batch.is_finished[3]
    assert np.array_equal(np.delete(batch["x"], 3), np.delete(sound["x"], 3))
    with pytest.raises(blocktree.RunError):
        batch[3, "x"]
    batch.restart(3)
    assert (batch.errors, batch.time[3]) == ({}, 0)


def test_a_param_that_is_out_of_range_is_refused_as_in_a_lone_run():
    model = blocktree.load({"params": {"period": 1}, "signals": {"y": "pwm(0.5, period=period)"}})
    for periods in [1, -1, 2, 3], [-1, 1, 2, 3]:
        with pytest.raises(blocktree.ModelError, match="above 0"):
            model.batch(4, vary={"period": periods})


def test_crowds_and_functions_work_too():
    group = {"count": 2, "variables": {"hp": "id"}, "tree": {"call": "f", "args": ["hp"]}}
    seen = []
    batch = blocktree.load({"agents": {"a": group}}, functions={"f": seen.append}).batch(4)
    seen.clear()
    batch["a[1].hp"] = [5, 6, 7, 8]
    batch.step()
    assert (seen, batch["a.hp"].shape) == ([0, 5, 0, 6, 0, 7, 0, 8], (4, 2))
    with pytest.raises(blocktree.ModelError, match="registered"):
        blocktree.load({"agents": {"a": group}}).batch(4)
    with pytest.raises(IndexError):
        batch.restart(4)


def test_a_value_of_another_size_is_not_cut_short():
    model = blocktree.load(
        {"params": {"n": 2}, "signals": {"v": "fill(1, n)", "total": "sum(v)"}},
    )
    batch = model.batch(2, vary={"n": [2, 3]})
    assert batch["total"].tolist() == [2, 3]
    for key in "v", (1, "v"):
        with pytest.raises(blocktree.ModelError, match="another size"):
            batch[key]


def test_ctrl_c_in_a_function_reaches_the_program_once():
    def interrupted(time):
        if time == 1:
            raise KeyboardInterrupt

    source = {"solver": {"dt": 1}, "tree": {"call": "f", "args": ["t"]}}
    batch = blocktree.load(source, functions={"f": interrupted}).batch(2)
    with pytest.raises(KeyboardInterrupt):
        batch.step()
    batch.step()


def test_no_write_into_a_copy_is_lost():
    model = blocktree.load({"agents": {"a": {"count": 2, "variables": {"hp": 1}}}})
    batch = model.batch(2)
    for copy in batch.time, batch.is_finished, model.start().active("a"):
        with pytest.raises(ValueError, match="read-only"):
            copy[0] = 1
