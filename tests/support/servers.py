"""Real servers on the loopback address, each with a password. All can stop and start again."""

import base64
import hashlib
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

HOST, USER = "127.0.0.1", "ann"
PASSWORD = "s3cr@t:x/y#z%41 [é?"
PATIENCE_S = 60


def until(condition, patience_s=PATIENCE_S):
    """Its first true value."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def has_secret(text):
    return "s3cr" in (text.decode("latin-1") if isinstance(text, bytes) else str(text))


def program_or_skip(name, origin):
    """CI lists in DARKLOOM_TEST_SERVERS those that it has installed."""
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin"):
        return found
    is_promised = name in os.environ.get("DARKLOOM_TEST_SERVERS", "").split()
    return (pytest.fail if is_promised else pytest.skip)(f"needs {name}, from {origin}")


@contextmanager
def running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class _Program:
    def __init__(self, folder, command, ready):
        self._folder, self._command, self._ready = folder, command, ready
        self.port, self._process, self._log = free_port(), None, folder / "server.log"

    def start(self):
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, stdout=log, stderr=log, stdin=subprocess.DEVNULL
            )
        until(lambda: self._ready in self.log or self._process.poll() is not None)
        assert self._process.poll() is None, self.log

    def stop(self):
        """As in a power cut."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def send_signal(self, number):
        self._process.send_signal(number)

    @property
    def log(self):
        """Since it last started."""
        return self._log.read_text(errors="replace")


class Mosquitto(_Program):
    def __init__(self, folder):
        program = program_or_skip("mosquitto", "Debian")
        super().__init__(folder, [program, "-c", "broker.conf"], " running")
        add_user = [program_or_skip("mosquitto_passwd", "Debian"), "-b", "-c", "passwords"]
        subprocess.run([*add_user, USER, PASSWORD], cwd=folder, check=True, capture_output=True)
        lines = f"listener {self.port} {HOST}", "allow_anonymous false", "password_file passwords"
        # Started by root, it would become a user who may not read this folder.
        (folder / "broker.conf").write_text("\n".join([*lines, "user root", ""]))
        self.address = f"mqtt://{USER}@{HOST}:{self.port}"

    @contextmanager
    def subscribed(self, topic):
        """A list that grows by each message's topic and JSON."""
        messages, is_ready = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(USER, PASSWORD)
        client.on_connect = lambda *_: client.subscribe(topic, 1)
        client.on_subscribe = lambda *_: is_ready.set()
        client.on_message = lambda _, __, it: messages.append((it.topic, json.loads(it.payload)))
        client.connect(HOST, self.port)
        client.loop_start()
        try:
            assert is_ready.wait(PATIENCE_S)
            yield messages
        finally:
            client.disconnect()
            threading.Thread(target=client.loop_stop, daemon=True).start()

    def retained(self, topic):
        """What a newcomer is told first."""
        with self.subscribed(topic) as messages:
            return until(lambda: messages)[0][1]


class MediaMtx(_Program):
    """An RTSP server, over TCP only."""

    password = PASSWORD.replace(":", "")  # It cannot tell such a colon from the one after the user.

    def __init__(self, folder):
        program = program_or_skip("mediamtx", "conda-forge")
        super().__init__(folder, [program, "server.yml"], "[RTSP]")
        # It takes only plain characters in a password that is not hashed.
        hashed = base64.b64encode(hashlib.sha256(self.password.encode()).digest()).decode()
        rights = [{"action": "publish"}, {"action": "read"}]
        settings = {
            "rtspAddress": f"{HOST}:{self.port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics"), False),
            "authInternalUsers": [
                {"user": USER, "pass": f"sha256:{hashed}", "permissions": rights}
            ],
            "paths": {"live": {}},
        }
        (folder / "server.yml").write_text(json.dumps(settings))
        self.address = f"rtsp://{USER}@{HOST}:{self.port}/live"
        self.address_with_password = self.address.replace("@", f":{quote(self.password, safe='')}@")


class Publisher:
    """A camera that sends `picture(n)` to a `MediaMtx`, while `flowing` is set."""

    FPS = 30

    def __init__(self, server, picture):
        self.picture, self.flowing, self._server = picture, threading.Event(), server
        self._thread = None

    def start(self):
        import av

        self._is_stopped = False
        self.flowing.set()
        options, address = {"rtsp_transport": "tcp"}, self._server.address_with_password
        sink = av.open(address, "w", "rtsp", container_options=options)
        stream = sink.add_stream("libx264", self.FPS, {"tune": "zerolatency", "g": "5"})
        stream.height, stream.width = self.picture(0).shape[:2]
        stream.thread_count = 1
        sink.start_encoding()
        self._thread = threading.Thread(target=self._send, args=(sink, stream), daemon=True)
        self._thread.start()

    def stop(self):
        self._is_stopped = True
        if self._thread:
            self._thread.join()

    def _send(self, sink, stream):
        import av

        number = 0
        with suppress(av.FFmpegError), sink:
            while not self._is_stopped:
                if self.flowing.is_set():
                    frame = av.VideoFrame.from_ndarray(self.picture(number), "bgr24")
                    frame.pts, frame.time_base = number, Fraction(1, self.FPS)
                    sink.mux(stream.encode(frame))
                    number += 1
                time.sleep(1 / self.FPS)


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: int


class HttpReceiver:
    """It gives its `answers` in turn, and then 200. While `answering` is clear, it hangs."""

    def __init__(self):
        self.port, self.requests, self.answers, self.tls = 0, [], [], None
        self.answering, self._server = threading.Event(), None
        self.answering.set()
        self.authorization = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    @property
    def address(self):
        return f"http{'s' if self.tls else ''}://{USER}@{HOST}:{self.port}/hook"

    @property
    def events(self):
        return [json.loads(it.body) for it in self.requests if it.status == 200]

    def start(self):
        server = self._server = ThreadingHTTPServer((HOST, self.port), _Handler)
        server.receiver, self.port = self, server.server_port
        if self.tls:
            server.socket = self.tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = 401
        if self.headers["Authorization"] == receiver.authorization:
            status = receiver.answers.pop(0) if receiver.answers else 200
        receiver.requests.append(Request(self.path, dict(self.headers), body, status))
        receiver.answering.wait()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
