"""Answers over TLS with a body that has no framing. Only a target that starts with /clean gets a close_notify."""

import socket
import ssl
import sys
import threading

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[2], sys.argv[3])


def serve(connection):
    try:
        with context.wrap_socket(connection, server_side=True) as tls:
            head = b""
            while b"\r\n\r\n" not in head:
                head += tls.recv(4096) or b"? ? \r\n\r\n"
            if b"Upgrade: tcp" in head:
                tls.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\nbody")
            else:
                tls.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nbody")
            if head.split()[1].startswith(b"/clean"):
                tls.unwrap()
    except OSError:
        pass


with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
