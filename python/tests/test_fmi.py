"""Exported FMUs in FMPy, and an FMU of CasADi's in blocktree."""

import os
import subprocess
import zipfile

import casadi
import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu

LAG = """
solver: {dt: 0.01, until: 1}
params: {k: 1}
variables: {u: 1}
signals: {y: integrator(u - k * y), x: 3 * u}
"""
SAMPLED = "solver: {dt: 0.1, until: 1}\nsignals: {y: 'integrator(-hold(y), initial=1)'}"
SWITCHED = """
solver: {method: rk4, dt: 0.01, until: 2}
signals:
  saw: integrator(1, reset=saw > 0.7531, to=0)
  stuck: integrator(-sign(stuck), initial=1)
"""
TREE = """
solver: {dt: 0.1}
variables: {u: 0, n: 0}
tree: {sequence: [u > 0, set: {n: n + 1}]}
"""


@pytest.fixture
def export(tmp_path, call):
    def exported(text, version, flags=""):
        (tmp_path / "m.yaml").write_text(text)
        call(*f"export m.yaml --to fmu --fmi {version} -o m.fmu {flags}".split())
        assert validate_fmu(str(tmp_path / "m.fmu")) == []
        return str(tmp_path / "m.fmu")

    return exported


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("interface", ["CoSimulation", "ModelExchange"])
def test_fmpy_runs_an_export(export, version, interface):
    settings = {"fmi_type": interface, "relative_tolerance": 1e-9, "output_interval": 0.05}
    path = export(LAG, version, "--inputs u --outputs y,x")
    trace = fmpy.simulate_fmu(path, start_values={"k": 2, "u": 4}, **settings)
    assert trace["y"] == pytest.approx(2 * (1 - np.exp(-2 * trace["time"])), abs=1e-6)
    assert set(trace["x"]) == {12}
    trace = fmpy.simulate_fmu(export(SAMPLED, version), **settings)
    assert trace["y"][-1] == pytest.approx(0.9**10, abs=1e-6)


@pytest.mark.parametrize("version", [2, 3])
def test_fmpy_locates_a_reset_and_gets_past_sliding(export, version):
    path = export(SWITCHED, version)
    trace = fmpy.simulate_fmu(path, fmi_type="ModelExchange", relative_tolerance=1e-9)
    assert trace["time"][-1] == pytest.approx(2)
    assert trace["saw"][-1] == pytest.approx(2 - 2 * 0.7531, abs=1e-6)
    assert trace["stuck"][-1] == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("version", [2, 3])
def test_instances_keep_apart_and_go_back_to_a_saved_state(tmp_path, export, version):
    path = export(TREE, version, "--inputs u --outputs n")
    description, folder = fmpy.read_model_description(path), fmpy.extract(path, tmp_path / "x")
    assert description.modelExchange is None
    first, second = (fmpy.instantiate_fmu(str(folder), description) for _ in range(2))
    for fmu in first, second:
        if version == 2:
            fmu.setupExperiment()
        fmu.enterInitializationMode()
        fmu.exitInitializationMode()

    def count(fmu):
        return (fmu.getReal if version == 2 else fmu.getFloat64)([2])[0]

    (first.setReal if version == 2 else first.setFloat64)([1], [1])
    assert (count(first), count(first), count(second)) == (1, 1, 0)
    first.doStep(0, 0.25)
    saved = first.serializeFMUState(first.getFMUState())
    first.doStep(0.25, 0.75)
    second.setFMUState(second.deserializeFMUState(saved))
    assert (count(first), count(second)) == (11, 3)


def test_an_fmu_of_casadi_runs_under_error_control(tmp_path, monkeypatch, call):
    monkeypatch.chdir(tmp_path)
    dae = casadi.DaeBuilder("lag")
    dae.add("t", "independent")
    x, u = dae.add("x", {"start": 1}), dae.add("u", "input")
    y = dae.add("y", "output")
    dae.eq(dae.der(x), u - x)
    dae.eq(y, 2 * x)
    files = dae.export_fmu({"no_warning": True})
    sources = [name for name in files if name.endswith(".c")]
    headers = f"-I{casadi.GlobalOptions.getCasadiIncludePath()}/FMI-Standard-3.0/headers"
    fallback = f"-I{os.path.dirname(fmpy.__file__)}/c-code"
    subprocess.run(
        ["cc", "-shared", "-fPIC", headers, fallback, *sources, "-lm", "-o", "lag.so"], check=True
    )
    with zipfile.ZipFile("lag.fmu", "w") as archive:
        archive.write("modelDescription.xml")
        archive.write("lag.so", f"binaries/{fmpy.platform_tuple}/lag{fmpy.sharedLibraryExtension}")
    (tmp_path / "m.yaml").write_text("signals: {p: {fmu: lag.fmu, inputs: {u: t}}}")
    row = call("run", "m.yaml", "--until=1", "--method=auto", "--csv=-").split()[-1]
    assert float(row.split(",")[1]) == pytest.approx(4 / np.e, abs=1e-5)
