"""Times another program by the CPU time that it takes."""

import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "benches" / "workloads"
BINARY = ROOT / "target" / "release" / "blocktree"


def child(*command: object) -> tuple[float, str]:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    done = subprocess.run([str(word) for word in command], capture_output=True, check=True)
    return used() - before, done.stdout.decode()
