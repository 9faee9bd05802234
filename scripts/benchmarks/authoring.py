"""What `record` adds to a call, and how fast a mock answers."""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .measuring import BARE, MCPASSAY, TESTBED, row

CALLS = 2000
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
PYTHON_STUB = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Stub(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1
    def do_GET(self):
        self.send_response_only(200)
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"{}")
server = HTTPServer(("127.0.0.1", 0), Stub)
print(f":{server.server_port}", flush=True)
server.serve_forever()
"""


def call_us(command: list[str]) -> float:
    """The median round trip of a tool call over stdio."""
    pipe, times = subprocess.PIPE, []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=-1, env=BARE) as server:
        assert server.stdin is not None and server.stdout is not None
        for number in range(CALLS):
            params = {"name": "add", "arguments": {"a": number, "b": 1}, "_meta": META}
            request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
            began = time.perf_counter()
            server.stdin.write(json.dumps(request).encode() + b"\n")
            server.stdin.flush()
            assert b"sum" in server.stdout.readline()
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e6


def request_us(command: list[str]) -> float:
    """The median round trip to a stub whose first line of output ends in its port."""
    times = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=BARE) as stub:
        try:
            assert stub.stdout is not None
            client = http.client.HTTPConnection("127.0.0.1", int(stub.stdout.readline().rsplit(":", 1)[1]))
            for _ in range(CALLS):
                began = time.perf_counter()
                client.request("GET", "/a")
                assert client.getresponse().read() == b"{}"
                times.append(time.perf_counter() - began)
        finally:
            stub.kill()
    return statistics.median(times) * 1e6


def record() -> None:
    with tempfile.TemporaryDirectory() as folder:
        proxy = [MCPASSAY, "record", "--save", f"{folder}/talk.jsonl", "--", TESTBED]
        row("A tool call over stdio, direct: median", call_us([TESTBED]), "µs")
        row("The same through `record`", call_us(proxy), "µs")
        tee = f'tee "$0/in" | "{TESTBED}" | tee "$0/out"'
        row("The same through `tee`, which neither masks nor checks", call_us(["sh", "-c", tee, folder]), "µs")


def mock() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "mcpassay.yaml")
        project.write_text("mocks: { api: { routes: [{ path: /a, reply: { json: {} } }] } }")
        row("A request to `mock`: median", request_us([MCPASSAY, "mock", "--config", str(project)]), "µs")
    row("The same to a stub on Python's http.server", request_us([sys.executable, "-c", PYTHON_STUB]), "µs")


BENCHMARKS = [record, mock]
