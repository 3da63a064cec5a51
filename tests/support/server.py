"""A loopback HTTP server that answers with a function, and remembers what it was asked."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Asked:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    """`body` is bytes, text (sent as HTML), a dict or list (as JSON), or an iterator of bytes (streamed)."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        url = urlsplit(self.path)
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:
            raise ConnectionError("the client was killed while it was sending")
        asked = Asked(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        self.server.asked.append(asked)
        answer = self.server.handler(asked)
        with contextlib.suppress(ConnectionError):
            self.send(answer if isinstance(answer, Answer) else Answer(answer))
        asked.ended = time.monotonic()

    do_GET = do_POST = do_HEAD = respond

    def send(self, answer):
        body, headers = answer.body, dict(answer.headers)
        if isinstance(body, dict | list):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
        elif isinstance(body, str):
            body, headers = body.encode(), {"Content-Type": "text/html; charset=utf-8", **headers}
        length = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        self.send_response(answer.status)
        for name, value in {**length, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.handler, self.asked = handler, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
