"""Times `blocktree lsp` from a change of each model's text to its diagnostics.

Usage: python benches/editing.py BLOCKTREE MODEL...
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

CHANGES = 9


class Server:
    def __init__(self, program: str) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program, "lsp"], stdin=pipe, stdout=pipe)
        self.send(id=0, method="initialize", params={})
        self.receive()

    def send(self, **message: Any) -> None:
        assert self.process.stdin
        body = json.dumps(message).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        length = int(self.process.stdout.readline().split(b":")[1])
        self.process.stdout.readline()
        return json.loads(self.process.stdout.read(length))


def seconds_per_change(program: str, model: Path) -> list[float]:
    server = Server(program)
    uri = model.resolve().as_uri()
    text = model.read_text()
    server.send(method="textDocument/didOpen", params={"textDocument": {"uri": uri, "text": text}})
    server.receive()
    times = []
    for version in range(CHANGES):
        start = time.perf_counter()
        params = {
            "textDocument": {"uri": uri, "version": version},
            "contentChanges": [{"text": f"{text}\n# {version}"}],
        }
        server.send(method="textDocument/didChange", params=params)
        while server.receive()["params"].get("version") != version:
            pass
        times.append(time.perf_counter() - start)
    server.send(method="exit")
    server.process.wait()
    return times


if __name__ == "__main__":
    for name in sys.argv[2:]:
        median = statistics.median(seconds_per_change(sys.argv[1], Path(name)))
        print(f"{1000 * median:7.1f} ms  {name}")
