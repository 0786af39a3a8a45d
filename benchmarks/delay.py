"""A proxy on loopback that holds back whatever a client sends, as the way to a distant store does.

Run as `python -m benchmarks.delay PORT UPSTREAM_PORT SECONDS`. It needs Linux, and suits only small requests.
"""

import contextlib
import fcntl
import os
import socket
import sys
import threading
import time

HOST = "127.0.0.1"
STEP = 1 << 20


def pass_requests(client, store, seconds):
    with contextlib.suppress(OSError):
        while request := client.recv(STEP):
            time.sleep(seconds)
            store.sendall(request)
    with contextlib.suppress(OSError):
        store.shutdown(socket.SHUT_RDWR)


def pass_answers(store, client):
    """The kernel moves the bytes. Copying them here would take longer than the jobs that are timed."""
    outlet, inlet = os.pipe()
    with contextlib.suppress(OSError):
        fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, STEP)
    with contextlib.suppress(OSError):
        while count := os.splice(store.fileno(), inlet, STEP):
            while count:
                count -= os.splice(outlet, client.fileno(), count)
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
    os.close(outlet)
    os.close(inlet)


def relay(client, upstream, seconds):
    with client, socket.create_connection((HOST, upstream)) as store:
        for end in (client, store):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=pass_answers, args=(store, client))
        answers.start()
        pass_requests(client, store, seconds)
        answers.join()


def serve(port, upstream, seconds):
    with socket.create_server((HOST, port), backlog=1024) as listener:
        while True:
            threading.Thread(target=relay, args=(listener.accept()[0], upstream, seconds)).start()


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
