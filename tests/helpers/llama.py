"""A real llama.cpp server with a small model."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

SECONDS_TO_START = 120


def models():
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server on PATH")
    folder = os.environ.get("EVALKIT_TEST_MODELS")
    if not folder or not all(Path(folder, f"{name}.gguf").exists() for name in ("Q8_0", "Q2_K")):
        pytest.skip("needs Q8_0.gguf and Q2_K.gguf (docs/guides/examples.md) in EVALKIT_TEST_MODELS")
    return Path(folder)


@contextmanager
def llama_server(quantisation, more="-c 512"):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # One thread, since several spin while they wait for each other on a busy machine.
    options = f"-m {models() / quantisation}.gguf --host 127.0.0.1 --port {port} -t 1 -np 1 {more}"
    log = Path(f"server-{port}.log")
    with log.open("w") as file:
        process = subprocess.Popen(["llama-server", *options.split()], stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + SECONDS_TO_START
        while not is_ready(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield port
    finally:
        process.kill()
        process.wait()


def is_ready(port):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=10):
            return True
    except OSError:
        return False
