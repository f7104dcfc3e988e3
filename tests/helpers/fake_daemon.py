"""A stand-in for the daemon on a node's socket, for answers that the real one does not give."""

import contextlib
import json
import socketserver
import threading

from helpers.harness import gpu_id


def document(*states, **node):
    """A status document with a GPU in each state. A state may also be a GPU's own fields."""
    gpus = [
        {"id": gpu_id(at), "index": at, "device": f"/dev/dri/renderD{130 - at}", "reason": "why",
         "message": "words", **({"state": state} if isinstance(state, str) else state)}
        for at, state in enumerate(states)
    ]
    order = ["failed", "unknown", "degraded", "untested", "healthy"]
    worst = next((state for state in order if any(gpu["state"] == state for gpu in gpus)), None)
    return {"schema": 1, "host": "node17", "state": worst, "gpus": gpus, **node}


def reply(body, status=200):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


@contextlib.contextmanager
def stand_in(node, get, post=None):
    """Sends those bytes for a GET and a POST. For None, it stays silent until the client leaves."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            answer = get if self.rfile.readline().startswith(b"GET") else post
            with contextlib.suppress(OSError):
                if answer is not None:
                    self.wfile.write(answer)
                    self.request.shutdown(1)
                self.rfile.read()

    with socketserver.ThreadingUnixStreamServer(str(node.socket), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield
        finally:
            server.shutdown()
            thread.join()
            node.socket.unlink()
