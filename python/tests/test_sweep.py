import os
import shutil
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import blocktree

DECAY = {
    "solver": {"until": 1},
    "params": {"rate": 1},
    "signals": {"x": "integrator(-rate * x, initial=1)"},
    "results": {"end": "x"},
    "expect": [{"finally": "x < 0.5"}],
}


def test_an_array_gives_the_table_that_its_list_does():
    model = {"params": {"k": 1}, "results": {"half": "k / 2"}}
    values = np.array([1e-5, 7, -0.0, 7, 0.1, 7, 1e22], dtype=">f4")[::2]
    table = blocktree.sweep(model, {"k": values})
    listed = blocktree.sweep(model, {"k": values.tolist()})
    assert {name: list(table[name]) for name in table} == {
        name: list(listed[name]) for name in listed
    }
    assert list(table["half"]) == [value / 2 for value in values.tolist()]
    assert table["seed"].dtype == np.int64
    with pytest.raises(ValueError, match="NaN"):
        blocktree.sweep(model, {"k": np.array([1, np.nan])})


def test_a_sweep_follows_the_closed_form():
    table = blocktree.sweep(DECAY, {"rate": "0:1:0.5"}, seeds=2)
    assert list(table) == ["rate", "seed", "end", "expect", "error"]
    np.testing.assert_allclose(table["end"], np.exp(-np.repeat([0, 0.5, 1], 2)))
    assert table["expect"].tolist() == ["fail"] * 4 + ["pass"] * 2


def test_cases_come_from_dicts_a_frame_or_a_file(tmp_path):
    cases = [{"rate": 2, "seed": 7}, {"rate": 0.25, "seed": 1}]
    pd.DataFrame(cases).to_csv(tmp_path / "cases.csv", index=False)
    table = blocktree.sweep(DECAY, cases=cases)
    assert table["seed"].tolist() == [7, 1]
    assert table == blocktree.sweep(DECAY, cases=pd.DataFrame(cases))
    assert table == blocktree.sweep(DECAY, cases=tmp_path / "cases.csv")


def test_a_run_that_fails_has_its_error_and_stops_no_other():
    table = blocktree.sweep(DECAY, {"rate": np.array([-1e9, 1])})
    assert table["expect"].tolist() == ["error", "pass"]
    assert "infinite" in table["error"][0] and np.isnan(table["end"][0])
    with pytest.raises(blocktree.ModelError, match="did you mean `rate`"):
        blocktree.sweep(DECAY, {"rat": [1]})


@pytest.fixture
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_cluster_with_no_shared_disk_gives_the_local_table(client, project, tmp_path):
    shutil.copytree(project / "models" / "robot", tmp_path / "robot")
    model = blocktree.load(tmp_path / "robot" / "flat_battery.yaml")
    shutil.rmtree(tmp_path / "robot")
    vary = {"first_charge": "0.1:0.9:0.02", "top_speed": [0.4, 0.8]}
    local = blocktree.sweep(model, vary)
    assert set(local["expect"]) == {"pass", "fail"}
    assert blocktree.sweep(model, vary, client=client) == local


def test_a_worker_that_is_killed_midway_changes_nothing(client, tmp_path):
    victim, here = tmp_path / "victim", os.getpid()

    def die_once(rate):
        if rate == 100 and os.getpid() != here and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)

    source = DECAY | {"tree": {"once": {"call": "die_once", "args": ["rate"]}}}
    model = blocktree.load(source, functions={"die_once": die_once})
    assert blocktree.sweep(model, {"rate": range(200)}, client=client) == blocktree.sweep(
        model, {"rate": range(200)}
    )
    assert victim.exists()


def test_what_a_callback_raises_is_the_error_of_its_row():
    model = blocktree.parse("params: {k: 1}\ntree: {call: f, args: [k]}")
    table = blocktree.sweep(model, {"k": [0, 1]}, functions={"f": lambda k: 1 / k})
    assert "ZeroDivisionError" in table["error"][0] and table["error"][1] == ""


def test_a_tuple_is_a_range_to_sample():
    rates = blocktree.sweep(DECAY, {"rate": (2, 4)}, sample=20)["rate"]
    assert len(set(rates)) == 20 and rates.min() >= 2 and rates.max() < 4


def test_each_run_has_its_own_warnings():
    model = {
        "solver": {"dt": 1, "until": 2},
        "params": {"k": 1},
        "results": {"is_high": "sqrt(k + t) > 9"},
    }
    table = blocktree.sweep(model, {"k": [1, -5, 2]})
    assert table.warnings == []
    assert list(table.row_warnings) == [1]
    assert table.row_warnings[1] == blocktree.load(model, params={"k": -5}).run().messages
    assert "rests on a NaN" in table.row_warnings[1][0]


def test_margins_and_a_search_follow_the_closed_form():
    table = blocktree.sweep(DECAY, {"rate": [0.5, 1]}, margins=True)
    np.testing.assert_allclose(table["margin"], 0.5 - np.exp([-0.5, -1]))
    assert table["failed_check"].tolist() == ['"finally": "x < 0.5"', ""]
    table = blocktree.sweep(DECAY, {"rate": (0, 3)}, find=200)
    assert table["rate"][table.found] == pytest.approx(np.log(2), abs=0.003)
    table = blocktree.sweep(DECAY, {"rate": (0.8, 3)}, find=200)
    assert (table.found, table["rate"][table.closest]) == (None, 0.8)


def test_a_worker_of_another_version_is_refused(monkeypatch):
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        monkeypatch.setattr(blocktree._native, "VERSION", "0.0.0")
        with pytest.raises(RuntimeError, match="the client has 0.0.0"):
            blocktree.sweep(DECAY, {"rate": [1, 2]}, client=client)
