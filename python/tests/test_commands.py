"""Python gives what the commands give."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import blocktree


@pytest.fixture
def thermostat(project):
    return project / "models" / "thermostat.yaml"


def test_linearize(call, tmp_path):
    signals = {"x": "integrator(v)", "v": "integrator(f - 4 * x - v)"}
    source = {"params": {"f": 0}, "signals": signals}
    (tmp_path / "m.json").write_text(json.dumps(source))
    wanted = json.loads(call("linearize", "m.json", "--inputs", "f", "--outputs", "x", "--json"))
    found = blocktree.load(source).linearize("f", "x")
    assert list(found) == list(wanted)
    assert all(found[name].tolist() == wanted[name] for name in "ABCD")
    assert np.sort(found["eigenvalues"]) == pytest.approx(np.sort(np.roots([1, 1, 4])))
    bare = blocktree.load(source).linearize(inputs="f")
    assert [bare[name].shape for name in "ABCD"] == [(2, 2), (2, 1), (0, 2), (0, 1)]


def test_test(thermostat, tmp_path):
    model = blocktree.load(thermostat)
    report = model.test(coverage=True)
    assert report and len(report.checks) == 3 and report.coverage
    report = model.test(params={"outside": -20}, out=tmp_path)
    assert not report and "was false at t = 60" in report.failures[0]
    assert repr(report).startswith("FAIL")
    assert (tmp_path / "thermostat.expect-1.png").exists()
    assert not blocktree.load({"signals": {"x": 1}}).test()


def test_export(call, thermostat, tmp_path):
    call("export", thermostat, "--to", "c", "--inputs", "temp", "--set", "outside=3", "-o", "c")
    model = blocktree.load(thermostat)
    files = model.export(tmp_path / "own", inputs="temp", params={"outside": 3})
    assert len(files) == 3
    assert all(file.read_bytes() == (tmp_path / "c" / file.name).read_bytes() for file in files)
    header, *_ = model.export(tmp_path / "single", inputs="temp", bits=32)
    assert "float temp;" in header.read_text()
    [fmu] = model.export(tmp_path / "t.fmu", fmi=2)
    assert b'fmiVersion="2.0"' in zipfile.ZipFile(fmu).read("modelDescription.xml")


def test_draw(call, thermostat, tmp_path):
    model = blocktree.load(thermostat)
    assert model._repr_svg_() == model.draw() == call("draw", thermostat, "-o", "-")
    assert model.draw(tmp_path / "d.png", at=3) == call("draw", thermostat, "--at", "3", "-o", "-")
    assert (tmp_path / "d.png").read_bytes().startswith(b"\x89PNG")
    assert blocktree.load({"params": {"k": 1}})._repr_svg_() is None


def test_a_trace_shows_the_pictures_of_run(call, thermostat, tmp_path):
    call("run", thermostat, "--html", "--set", "outside=3")
    trace = blocktree.load(thermostat).run(every=7, params={"outside": 3})
    assert trace._repr_png_() == (tmp_path / "output" / "thermostat.png").read_bytes()
    assert trace.replay() == (tmp_path / "output" / "thermostat.html").read_text()
    assert "<iframe srcdoc=" in trace.replay()._repr_html_()
    assert pickle.loads(pickle.dumps(trace)) == trace


def test_the_wheel_installs_the_command(thermostat, tmp_path):
    program = Path(sys.executable).with_name("blocktree")
    for words, code in (["test", thermostat], 0), (["test", "absent.yaml"], 2), (["--no"], 2):
        done = subprocess.run([program, *words], cwd=tmp_path, capture_output=True, check=False)
        assert done.returncode == code
        assert (b"3 passed" in done.stdout) == (code == 0)
