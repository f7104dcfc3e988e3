"""Many stand-ins for daemons on one loopback port, told apart by the first part of the path."""

import contextlib
import http.server
import threading


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 4096


@contextlib.contextmanager
def serving(answer):
    """Gives the server's URL. `answer(name)` gives the chunks of the whole reply to /NAME/..."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(OSError):
                for chunk in answer(self.path.split("/")[1]):
                    self.wfile.write(chunk)
                self.rfile.read()  # until the client leaves

    with Server(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
