import re
import subprocess
import sys

import pytest


def printed(*arguments, folder=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_fit_finds_the_plant_that_made_the_data(project):
    lines = printed(project / "python" / "examples" / "fit_plant.py").splitlines()
    assert [float(line.split()[-1]) for line in lines] == pytest.approx([2, 18, 1.5], rel=0.02)


def test_more_skill_gives_a_smaller_fire(project):
    rows = printed(project / "python" / "examples" / "fire_outcomes.py", 40).splitlines()[-3:]
    worst = [float(row.split()[3]) for row in rows]
    assert worst[0] > worst[1] > worst[2]


def test_the_gallery_s_tree_swings_up_mujoco_s_pole(project, tmp_path):
    lines = printed(project / "python" / "examples" / "mujoco_cart_pole.py", tmp_path / "r.html")
    assert "all checks hold" in lines
    assert (tmp_path / "r.html").exists()


def test_a_policy_is_learnt_that_balances_the_pole(project):
    lines = printed(project / "python" / "examples" / "learn_cart_pole.py").splitlines()
    assert float(lines[0].split()[-2]) < 100
    assert float(lines[-1].split()[-2]) > 475


@pytest.mark.parametrize("page", ["python.md", "hosting.md"])
def test_the_examples_in_the_manual_run(project, tmp_path, page):
    blocks = re.findall(r"```python\n(.*?)```", (project / "docs" / page).read_text(), re.DOTALL)
    assert len(blocks) >= 4
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    printed(tmp_path / "manual.py", folder=project)
