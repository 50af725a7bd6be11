"""What libcurl would do by default, and must not do here. Every server is a real one on loopback."""

import gzip
import shutil
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from evalkit.systems.call_errors import CallError
from evalkit.systems.http_client import HttpClient
from evalkit.util.errors import InputError
from evalkit.util.event_loop import run_sync

pytestmark = pytest.mark.usefixtures("project")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, self.body, self.client_address))
        if self.path == "/hang-up":
            self.close_connection = True
            return
        reply = gzip.compress(b"0" * 2**26 if self.path == "/huge" else b"hello", 1)
        self.send_response(200)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Set-Cookie", "session=1")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' if context else ''}://127.0.0.1:{server.server_port}", server.seen
        finally:
            server.shutdown()


def send(address, *requests, headers=None):
    """The body of each response, or its error."""

    async def in_turn():
        client, results = HttpClient(address, headers or {}), []
        for method, path, body in requests:
            try:
                response = await client.request(method, address + path, body)
                results.append(b"".join(chunk.data for chunk in response.chunks))
            except CallError as error:
                results.append(error)
        await client.close()
        return results

    return run_sync(in_turn())


def test_requests_share_a_connection_and_nothing_else():
    requests = [
        ("POST", "/a", b"x" * 2**21),
        ("GET", "/b", None),
        ("PUT", "/c", b"\0y"),
        ("POST", "/d", b"z"),
    ]
    with serving() as (address, seen):
        assert send(address, *requests) == [b"hello"] * 4
    assert [(method, path, body or None) for method, path, _, body, _ in seen] == requests
    assert len({client for *_, client in seen}) == 1
    assert not any("Cookie" in headers or "Expect" in headers for _, _, headers, _, _ in seen)


def test_a_request_whose_connection_breaks_is_not_sent_again():
    with serving() as (address, seen):
        _, error, after = send(address, *(("POST", path, b"{}") for path in ("/", "/hang-up", "/")))
    assert (error.type, error.retryable, after) == ("connection", True, b"hello")
    assert [path for _, path, *_ in seen] == ["/", "/hang-up", "/"]


def test_a_reply_is_measured_after_it_is_unpacked():
    with serving() as (address, _):
        assert send(address, ("GET", "/huge", None))[0].type == "reply_too_large"


def test_addresses_and_headers_arrive_as_they_were_written():
    with serving() as (address, seen):
        send(address, ("GET", "/é x/a%2Fb?q=1&r=a%20b", None), headers={"X-Empty": "", "user-agent": "mine"})
    _, path, headers, *_ = seen[0]
    assert path == "/%C3%A9%20x/a%2Fb?q=1&r=a%20b"
    assert (headers["X-Empty"], headers.get_all("User-Agent")) == ("", ["mine"])


def test_a_header_cannot_start_another():
    with pytest.raises(InputError, match="'X-Team' has a line break"):
        HttpClient("http://127.0.0.1", {"X-Team": "a\r\nX-Other: b"})


def test_only_the_web_is_called():
    Path("private.txt").write_text("private")
    [error] = send("file://", ("GET", str(Path("private.txt").resolve()), None))
    assert (error.type, error.retryable) == ("unreachable", False)


def test_a_login_in_netrc_is_not_sent(monkeypatch):
    Path(".netrc").write_text("default login me password private")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    with serving() as (address, seen):
        send(address, ("GET", "/", None))
    assert "Authorization" not in seen[0][2]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
def test_a_certificate_is_trusted_only_if_the_environment_names_it(monkeypatch):
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out own.pem"
    names = "-subj /CN=own -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split(), *names.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "key.pem")
    with serving(context) as (address, seen):
        [error] = send(address, ("GET", "/", None))
        assert (error.type, error.fatal, seen) == ("tls", True, [])
        monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
        assert send(address, ("GET", "/", None)) == [b"hello"]
        assert send(address.replace("127.0.0.1", "localhost"), ("GET", "/", None))[0].type == "tls"
