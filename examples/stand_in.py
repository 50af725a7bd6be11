"""Stands in for OpenAI, so that the LangChain and pydantic-ai examples need no key.

Its model is a script that knows only what it is sent. Usage: python stand_in.py [PORT]
"""

import json
import re
import sys
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DIMENSIONS = 512


def stems(text):
    return {word[:5] for word in re.findall(r"[a-z]{5,}", text.lower())}


def embeddings(request):
    def vector(text):
        places = {zlib.crc32(stem.encode()) % DIMENSIONS for stem in stems(text)}
        return [float(place in places) for place in range(DIMENSIONS)]

    return {"data": [{"index": n, "embedding": vector(text)} for n, text in enumerate(request["input"])]}


def from_passages(messages):
    """Quotes the passages that share a word with the question."""
    passages, question = messages[0]["content"].splitlines()[1:], messages[-1]["content"]
    return {"content": " ".join(p for p in passages if stems(p) & stems(question)) or "I do not know."}


def with_tools(messages):
    """Acts on the order that was named last, and then reports the tool's result."""
    if messages[-1]["role"] == "tool":
        return {"content": messages[-1]["content"]}
    orders = re.findall(r"[Oo]rder (\d+)", " ".join(message.get("content") or "" for message in messages))
    if not orders:
        return {"content": "Which order do you mean?"}
    question = messages[-1]["content"].lower()
    tool = (
        "cancel_order" if "cancel" in question else "delivery_day" if "when" in question else "order_status"
    )
    function = {"name": tool, "arguments": json.dumps({"order": int(orders[-1])})}
    return {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}


def chat_completion(request):
    message = (with_tools if request.get("tools") else from_passages)(request["messages"])
    finish = "tool_calls" if "tool_calls" in message else "stop"
    read, written = (len(json.dumps(part)) // 4 for part in (request["messages"], message))
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = embeddings if self.path.endswith("/embeddings") else chat_completion
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer(request)).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    # With the default of 5, calls that start together would wait a second to connect.
    request_queue_size = 128


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8084), Handler)
    print(f"Listening on port {server.server_port}", flush=True)
    server.serve_forever()
