"""Stands in for both providers, so that the example needs no key. Usage: python stand_in.py [PORT]

Its two models are scripts that quote the system prompt. The second is wordier.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GREETING = "Thanks for asking! Here is what I can tell you. "


def policy_for(question, system_prompt):
    policies = re.findall(r"^- (\w+): (.+)$", system_prompt, re.MULTILINE)
    found = (text for topic, text in policies if topic[:6].lower() in question.lower())
    return next(found, "I do not know.")


def within_limit(text, request):
    """The text, and whether it was cut off. A token is taken to be four characters."""
    most = 4 * request["max_tokens"]
    return text[:most], len(text) > most


def order_in(question, request):
    found = re.search(r"order (\d+)", question)
    return {"order": int(found[1])} if found and request.get("tools") else None


def chat_completion(request):
    system_prompt, question = (message["content"] for message in request["messages"])
    text, is_cut = within_limit(policy_for(question, system_prompt), request)
    message, finish = {"role": "assistant", "content": text}, "length" if is_cut else "stop"
    if order := order_in(question, request):
        function = {"name": "track_order", "arguments": json.dumps(order)}
        message |= {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}
        finish = "tool_calls"
    return {
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": len(system_prompt + question) // 4, "completion_tokens": len(text) // 4},
    }


def anthropic_message(request):
    system_prompt, question = request["system"], request["messages"][-1]["content"][0]["text"]
    text, is_cut = within_limit(GREETING + policy_for(question, system_prompt), request)
    block, finish = {"type": "text", "text": text}, "max_tokens" if is_cut else "end_turn"
    if order := order_in(question, request):
        block, finish = {"type": "tool_use", "id": "1", "name": "track_order", "input": order}, "tool_use"
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [block],
        "stop_reason": finish,
        "usage": {"input_tokens": len(system_prompt + question) // 4, "output_tokens": len(text) // 4},
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = anthropic_message if self.path.startswith("/v1/messages") else chat_completion
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer(request)).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    # With the default of 5, calls that start together would wait a second to connect.
    request_queue_size = 128


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8083), Handler)
    print(f"Listening on port {server.server_port}", flush=True)
    server.serve_forever()
