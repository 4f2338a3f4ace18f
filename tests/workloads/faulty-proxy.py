#!/usr/bin/env python3
"""Passes HTTP requests on to a server on loopback, and mishandles them in the ways that are named.

usage: faulty-proxy.py URL FAULT,... [CERTIFICATE_AND_KEY]

Each insert of samples meets the next fault of the list, round and round. It prints its own URL,
and then each fault as it happens.
"""
import http.client
import http.server
import itertools
import socket
import ssl
import sys
import urllib.parse

port = urllib.parse.urlsplit(sys.argv[1]).port
faults = itertools.cycle(sys.argv[2].split(","))
held: list[tuple[str, dict[str, str], bytes]] = []


def forward(path: str, headers: dict[str, str], body: bytes) -> tuple[int, bytes]:
    server = http.client.HTTPConnection("127.0.0.1", port)
    server.request("POST", path, body, headers)
    if len(body) < int(headers["Content-Length"]):
        server.sock.shutdown(socket.SHUT_WR)
    answer = server.getresponse()
    return answer.status, answer.read()


class Proxy(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = (self.path, dict(self.headers), body)
        is_samples = urllib.parse.unquote(self.path).endswith(".samples FORMAT Native")
        fault = next(faults) if is_samples else "none"
        if is_samples:
            print(fault, flush=True)
        if fault == "cut-request":
            forward(self.path, dict(self.headers), body[: len(body) * 9 // 10])
        elif fault == "held":  # It arrives after the next one that goes well.
            held.append(request)
        else:
            status, answer = forward(*request)
        if fault == "twice":
            forward(*request)
        while is_samples and fault == "none" and held:
            forward(*held.pop())
        if fault in ("cut-request", "held", "no-reply"):
            self.close_connection = True
            return
        self.close_connection = fault == "cut-reply"
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer) + self.close_connection))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
if len(sys.argv) > 3:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[3])
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
print(f"http{'s' if len(sys.argv) > 3 else ''}://127.0.0.1:{proxy.server_port}", flush=True)
proxy.serve_forever()
