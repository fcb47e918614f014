import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def project() -> Path:
    return Path(__file__).parents[2]


@pytest.fixture
def call(tmp_path):
    """Runs the program that `BLOCKTREE` names in the test's folder, and returns its output."""
    program = os.environ.get("BLOCKTREE") or pytest.skip("BLOCKTREE does not name the program")

    def run(*words):
        done = subprocess.run(
            [program, *words], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
