"""Times another program, or a function, by the CPU time that it takes."""

import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "benches" / "workloads"
BINARY = ROOT / "target" / "release" / "blocktree"


def used_by_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def child(*command: object) -> tuple[float, str]:
    """The seconds that a program takes, and what it prints."""
    words = [str(word) for word in command]
    before = used_by_children()
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{words[0]} exits with {done.returncode}:\n{done.stderr}")
    return used_by_children() - before, done.stdout


def cpu_seconds(work: Callable[[], object]) -> float:
    """Those of the programs that it starts count too."""
    before = time.process_time() + used_by_children()
    work()
    return time.process_time() + used_by_children() - before
