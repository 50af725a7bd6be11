"""What the tests share: small cases, the command, and a server on loopback."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from pathlib import Path

import yaml

# Tests that look inside a `Run` get this from here.
from evalkit.analysis.run_data import data_of as data_of

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def case(case_id, risk="medium", question=None, expectations=None, **more):
    """A case that passes when the answer holds "ok"."""
    messages = [{"role": "user", "content": question or f"Question {case_id}"}]
    expectations = {"requiredFacts": ["ok"]} if expectations is None else expectations
    return {
        "id": case_id,
        "risk": risk,
        "input": {"messages": messages},
        "expectations": expectations,
        **more,
    }


def recorded(patterns):
    """A recorded side from each case's trials: "PPF" is two passes and a failure, E an error."""
    outcomes = {"P": {"text": "ok"}, "F": {"text": "wrong"}, "E": {"error": "it broke"}}
    rows = [
        {"caseId": case_id, "trial": trial, **outcomes[letter]}
        for case_id, letters in patterns.items()
        for trial, letter in enumerate(letters)
    ]
    return {"recorded": rows}


def scripted(**scripts):
    """A system that follows each case's script of P, F and E, and repeats what stands after a "|"."""
    calls = Counter()

    def answer(request):
        start, _, rest = scripts.get(request.id, "P").rpartition("|")
        calls[request.id] += 1
        letter = [*start, *islice(cycle(rest), 200)][calls[request.id] - 1]
        return {"P": "ok", "F": "no", "E": {"error": "down"}}[letter]

    return answer


def write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def write_parameters(path="parameters/release.yaml", **parameters):
    Path(path).write_text(yaml.safe_dump(parameters, sort_keys=False))
    return str(path)


def command(*arguments, env=None, cwd=None, program="evalkit"):
    return subprocess.run(
        [BIN / program, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | (env or {}),
    )


def git(*arguments, cwd=None):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, cwd=cwd)


def commit_all(cwd=None):
    """Commit everything, on `main` if the repository is new."""
    git("init", "--initial-branch=main", cwd=cwd)
    git("add", "--all", cwd=cwd)
    git("commit", "--message", "A change", cwd=cwd)


def verdict_in(folder):
    return json.loads(Path(folder, "verdict.json").read_text())


def gate_named(run, name):
    return next(gate for gate in run.verdict.gates if gate.name == name)


def completion(content="ok", finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return {"model": "served", "choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}


class MockServer(ThreadingHTTPServer):
    """Answers with `reply(request)`: a body, or (status, body, headers), or None to drop the connection.

    A body that is an iterator of bytes is sent piece by piece.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.reply = lambda request: completion()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that has timed out is no news."""

    def side(self, model, **settings):
        return {"endpoint": self.url, "model": model, **settings}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(data) if data else None
        request = {"path": self.path, "headers": dict(self.headers), "body": body}
        self.server.requests.append(request)
        reply = self.server.reply(request)
        if reply is None:
            self.close_connection = True
            return
        status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        if isinstance(body, dict) and body.get("model") == "served":
            # As a real server does, it names the model that it was asked for.
            body = body | {"model": (request["body"] or {}).get("model", "served")}
        if isinstance(body, Iterator):
            self.send_response(status)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.writelines(body)
            return
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass
