import _thread
import math
import threading

import pytest

import blocktree


def test_a_run_goes_on_from_a_trimmed_and_from_a_saved_state(tmp_path):
    tank = blocktree.parse("params: {q: 1}\nsignals: {h: 'integrator(q - sqrt(h), initial=1)'}")
    steady = tank.trim({"q": (0, None)}, "h == 4", save=tmp_path / "steady.json")
    assert steady["params"] == {"q": pytest.approx(2)}
    assert tank.run(start_from=tmp_path / "steady.json")["h"] == pytest.approx(4)
    fuller = tank.changed(params={"q": 3})
    fuller.run(until=4, save=tmp_path / "half.json")
    assert list(tank.run(start_from=tmp_path / "half.json")["h"]) == list(fuller.run()["h"][400:])


def test_margins_are_those_of_the_textbook():
    loop = blocktree.parse("signals: {y: 'transfer_function(-4 * y, [1], [1, 3, 3, 1])'}")
    found = loop.margins("y")
    assert (found["gain_margin"], found["phase_margin"]) == pytest.approx((2, 27.14163))
    with pytest.raises(blocktree.ModelError, match="nowhere"):
        loop.bode("nowhere", "y")


def test_a_fit_and_a_search_find_the_same_rate(tmp_path):
    (tmp_path / "d.csv").write_text(f"t,x\n1,{math.exp(-2)}\n2,{math.exp(-4)}\n")
    decay = blocktree.parse(
        "solver: {until: 1}\nparams: {k: 1}\nsignals: {x: 'integrator(-k * x, initial=1)'}\n"
        "results: {miss: abs(log(x) + 2)}"
    )
    assert decay.fit(tmp_path / "d.csv", "k")["params"]["k"] == pytest.approx(2)
    (tmp_path / "cases.csv").write_text("data\nd.csv\nd.csv\n")
    assert decay.fit(cases=tmp_path / "cases.csv", free="k")["params"]["k"] == pytest.approx(2)
    assert decay.minimize("miss", {"k": (0, 5)})["params"]["k"] == pytest.approx(2, rel=1e-4)


def test_a_kink_is_checked_on_both_sides():
    loop = "signals: {u: -5 * y, y: 'transfer_function(%s, [1], [1, 3, 3, 1])'}"
    split = blocktree.parse(loop % "max(u, 0) - max(-u, 0)").margins("u")
    assert (split["gain_margin"], split["warnings"]) == (pytest.approx(1.6), [])
    assert "kink" in blocktree.parse(loop % "max(u, 0)").margins("u")["warnings"][0]


def test_ctrl_c_ends_a_long_analysis():
    # Heat that flows as well as spreads has no symmetry, so its eigenvalues take long.
    rod = blocktree.parse(
        "solver: {method: euler}\nparams: {heat: 1}\nsignals:\n  far: u[4999]\n"
        "  u: integrator(2 * concat(heat, u[:-1]) - 3 * u + concat(u[1:], 0), initial=fill(0,5000))"
    )
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            rod.bode("heat", "far")
    finally:
        timer.cancel()
