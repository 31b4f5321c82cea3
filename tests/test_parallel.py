import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from copy import copy

import pytest

from seamline.parallel import Worker
from seamline.records import Document, Unit
from seamline.sources.documents import DocumentSource

# Each worker holds a connection to the test open for as long as it lives.
TASK = """
import os, socket, time
def hold(item):
    global connection
    port, seconds = item
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(b"%d\\n" % os.getpid())
    time.sleep(seconds)
"""
# Like many a user's script, it has no `__main__` guard.
PARENT = """
import sys, time
from holding import hold
from seamline.parallel import map_in_workers
items = [(int(sys.argv[1]), int(sys.argv[2]))] * 2
results = map_in_workers(
    hold, items, size_of=lambda item: 1 << 21, batch_bytes=1 << 21, jobs=2, crashed=print,
    on_notice=print,
)
next(results)
time.sleep(600)
"""


@pytest.mark.parametrize("seconds", [0, 600], ids=["idle", "busy"])
def test_a_killed_parent_leaves_no_worker_behind(tmp_path, seconds):
    (tmp_path / "holding.py").write_text(TASK)
    (tmp_path / "parent.py").write_text(PARENT)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        command = [sys.executable, "parent.py", str(server.getsockname()[1]), str(seconds)]
        parent = subprocess.Popen(command, cwd=tmp_path)
        try:
            connections = [server.accept()[0] for _ in range(2)]
            workers = [int(connection.recv(32)) for connection in connections]
        finally:
            parent.kill()
            parent.wait()
    assert parent.pid not in workers
    orphans = []
    for worker, connection in zip(workers, connections, strict=True):
        with connection:
            connection.settimeout(20)
            try:
                connection.recv(1)
            except ConnectionResetError:
                pass
            except TimeoutError:
                orphans.append(worker)
                os.kill(worker, signal.SIGTERM)
    assert not orphans


def test_records_come_back_from_a_worker_as_they_went():
    unit = Unit(0, 9, 1, 2, "class", "A", (Unit(3, 9, 2, 2, "function", "b\ud800"),))
    records = [unit, Document("a", "text", {"tags": [1]}), DocumentSource("a", "", "text")]
    with closing(Worker.of(copy)) as worker:
        assert worker.ask(records) == records
