"""Sends bytes over one connection, or receives them and says how fast they came."""

import argparse
import socket
import ssl
import time
from pathlib import Path

PIECE = 1024**2


def send(address: str, megabytes: int, certificate: str | None) -> None:
    host, _, port = address.rpartition(":")
    sock = socket.create_connection((host, int(port)))
    if certificate:
        sock = ssl.create_default_context(cafile=certificate).wrap_socket(sock, server_hostname="localhost")
    with sock:
        piece = bytes(10**6)
        for _ in range(megabytes):
            sock.sendall(piece)
        sock.recv(1)


def receive(port: int, megabytes: int, certificate: str | None, gate: Path | None) -> None:
    with socket.create_server(("127.0.0.1", port)) as listener:
        print(listener.getsockname()[1], flush=True)
        sock, _ = listener.accept()
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        sock = context.wrap_socket(sock, server_side=True)
    print("connected", flush=True)
    while gate and not gate.exists():
        time.sleep(0.05)
    buffer, left, began = bytearray(PIECE), megabytes * 10**6, time.perf_counter()
    with sock:
        while left:
            if not (size := sock.recv_into(buffer)):
                raise ConnectionResetError(f"{left:,} bytes never came")
            left -= size
        print(f"::value rate={megabytes / (time.perf_counter() - began):.0f}")
        sock.sendall(b"!")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", type=int)
    parser.add_argument("--to", metavar="HOST:PORT", help="send, rather than receive")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--certificate", help="speak TLS, with the certificate and key in this file")
    parser.add_argument("--gate", type=Path, help="read nothing until this file exists")
    options = parser.parse_args()
    if options.to:
        send(options.to, options.megabytes, options.certificate)
    else:
        receive(options.port, options.megabytes, options.certificate, options.gate)


if __name__ == "__main__":
    main()
