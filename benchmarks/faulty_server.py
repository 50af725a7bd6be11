"""A loopback server that plays both systems and the judge, and can spoil a share of its replies."""

import json
import random
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

FAULTS = ("429", "500", "hang", "reset", "cut-off body")
SECONDS_OF_A_HANG = 10


class FaultyServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, fault_rate: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls, self.faults = 0, Counter[str]()
        # Told which model each call is for, before it is answered.
        self.on_call: Callable[[str], None] = lambda model: None
        self.fault_rate, self._random, self._lock = fault_rate, random.Random(0), threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients are killed on purpose."""

    def take(self, model: str) -> str | None:
        """Counts a call, and returns its fault if it is to have one."""
        with self._lock:
            self.calls += 1
            self.on_call(model)
            if self._random.random() >= self.fault_rate:
                return None
            fault = self._random.choice(FAULTS)
            self.faults[fault] += 1
            return fault


def _content(model: str, question: str) -> str:
    """The same for the same question, so that two runs can be compared."""
    if model == "judge":
        choice = {"violated_by_first": [], "violated_by_second": [], "winner": "tie", "serious": False}
        return json.dumps({"reason": "As it reads", "score": 4 if "ok " in question else 2} | choice)
    number = int(question.split()[-1])
    fails = number % 17 == 3 if model == "old" else number % 10 == 0
    return f"{'wrong' if fails else 'ok'} {number}{' indeed' * (model == 'new' and number % 4 == 1)}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultyServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault = self.server.take(request["model"])
        self.close_connection = fault in FAULTS[2:]
        if fault == "hang":
            time.sleep(SECONDS_OF_A_HANG)
        elif fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            socket.close(self.connection.detach())
        elif fault in ("429", "500"):
            self._send(int(fault), {"error": {"message": "try again"}}, 1)
        else:
            message = {"content": _content(request["model"], request["messages"][-1]["content"])}
            self._send(200, {"choices": [{"message": message, "finish_reason": "stop"}]}, 0.5 if fault else 1)

    def _send(self, status: int, reply: Any, share: float) -> None:
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: int(len(body) * share)])

    def log_message(self, *_: Any) -> None:
        pass
