"""A mock of the Messages and Responses APIs, on loopback.

As a program, `model_server.py FOLDER PORT COMMAND...` serves for as long as the command runs. That
is how it gets inside an agent's network namespace, so it imports nothing of ours.
"""

import contextlib
import json
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Model:
    """What the model will say and what it was asked, kept in a folder that processes share."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def will(self, *replies):
        """Queue replies: text, {"run": COMMAND}, or {"status": N, "body": ..., "headers": ...}.

        Once they are used up, the model says "Done."
        """
        (self.folder / "replies.json").write_text(json.dumps(replies))

    def requests(self):
        """Each has "path", "headers" and "body"."""
        log = self.folder / "requests.jsonl"
        return [json.loads(line) for line in log.read_bytes().splitlines()] if log.exists() else []

    def last_turn(self):
        """The body of the last request with tools, which an agent's side requests lack."""
        return [request["body"] for request in self.requests() if request["body"].get("tools")][-1]

    def answer(self, request):
        with open(self.folder / "requests.jsonl", "a") as log:
            print(json.dumps(request), file=log)
        queue, body = self.folder / "replies.json", request["body"]
        if body.get("stream") and not body.get("tools"):
            return "Aside."
        reply, *rest = (json.loads(queue.read_text()) if queue.exists() else []) or ["Done."]
        self.will(*rest)
        return reply


class ModelServer(ThreadingHTTPServer):
    """`with ModelServer(model) as server:` serves at `server.url`."""

    def __init__(self, model, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.model = model
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # or Codex takes the refusal of a WebSocket for a fault

    def handle(self):
        with contextlib.suppress(ConnectionError):  # or its traceback would be in the job's log
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send(426 if "Upgrade" in self.headers else 404, "{}")  # no WebSocket here

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path not in ("/v1/messages", "/v1/responses"):
            return self.send(404, "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        with self.server.lock:
            reply = self.server.model.answer({"path": path, "headers": headers, "body": body})
        if isinstance(reply, dict) and "status" in reply:
            return self.send(reply["status"], json.dumps(reply.get("body")), reply.get("headers"))
        if not body.get("stream"):
            return self.send(200, json.dumps(message([{"type": "text", "text": reply}], body)))
        events = (_message_events if path == "/v1/messages" else _response_events)(reply, body)
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self.send(200, stream, {"Content-Type": "text/event-stream"})

    def send(self, status, text, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | (headers or {})).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def message(content, request=None, stop_reason="end_turn"):
    return {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": (request or {}).get("model"),
        "content": content,
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def _message_events(reply, request):
    if isinstance(reply, str):
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": reply}
    else:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": reply["run"]})}
        stop = "tool_use"
    return [
        {"type": "message_start", "message": message([], request, None)},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def _response_events(reply, request):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": _new_id("call"), "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": reply["run"], "login": False})
    response = {"id": _new_id("resp")}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _new_id(kind):
    return f"{kind}_{uuid.uuid4().hex}"


if __name__ == "__main__":
    with ModelServer(Model(sys.argv[1]), int(sys.argv[2])):
        sys.exit(subprocess.run(sys.argv[3:]).returncode)
