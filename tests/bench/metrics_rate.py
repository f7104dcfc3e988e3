"""How fast gpuvetd serves /metrics for 8 GPUs, beside nginx serving the same bytes.

Under load nearly every scrape gets a copy that is kept until the node changes. A real Prometheus
comes so seldom that each of its scrapes is rendered anew, so that is timed too.
"""

import argparse
import contextlib
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request

from helpers.harness import Node, small_gpu, wait_for
from helpers.peers import free_port, running

# One process, as gpuvetd has, with the settings that make nginx fastest for one small file.
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off; sendfile on; tcp_nopush on; open_file_cache max=8; keepalive_requests 100000000;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server { listen 127.0.0.1:PORT; root .; }
}
"""


def fetch(url):
    with contextlib.suppress(OSError), urllib.request.urlopen(url) as response:
        return response.read()
    return None


@contextlib.contextmanager
def nginx(folder, body):
    port = free_port()
    (folder / "metrics").write_bytes(body)
    (folder / "nginx.conf").write_text(NGINX_CONFIG.replace("PORT", str(port)))
    with running("/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf"):
        url = f"http://127.0.0.1:{port}/metrics"
        assert wait_for(lambda: fetch(url), "nginx") == body
        yield url


def requests_per_second(url, options):
    command = ["wrk", "-t1", f"-c{options.connections}", f"-d{options.seconds}s", url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


def milliseconds(url):
    started = time.perf_counter()
    assert fetch(url)
    return (time.perf_counter() - started) * 1000


def compare_single_scrapes(node, ours, theirs, scrapes):
    rows = []
    for _ in range(scrapes):
        node.control("resume")  # changes nothing, but like any command it drops the kept copy
        rows.append([milliseconds(url) for url in (ours, ours, theirs)])
    print(f"One scrape on a new connection, median and slowest of {scrapes} (target: 50 ms)")
    for name, times in zip(("gpuvetd, rendered anew", "gpuvetd, kept", "nginx"), zip(*rows)):
        print(f"{name:24}{statistics.median(times):6.2f} ms{max(times):7.2f} ms")


def compare(node, options):
    ours = f"{node.url}/metrics"
    body = fetch(ours)
    with nginx(node.folder, body) as theirs:
        compare_single_scrapes(node, ours, theirs, options.scrapes)
        pairs = [(requests_per_second(ours, options), requests_per_second(theirs, options))
                 for _ in range(options.repeats)]
    gpuvetd, peer = map(statistics.median, zip(*pairs))
    print(f"/metrics: {len(body):,} bytes, {options.connections} connections, "
          f"median of {options.repeats} runs of {options.seconds} s")
    print(f"gpuvetd  {gpuvetd:9,.0f} requests/s")
    print(f"nginx    {peer:9,.0f} requests/s")
    print(f"ratio    {gpuvetd / peer:9.2f} (target: 0.5 or more)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--scrapes", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        node = Node(folder)
        node.write(*[small_gpu()] * 8)
        node.start()
        try:
            node.wait_for_state("healthy")
            compare(node, options)
        finally:
            node.stop()


if __name__ == "__main__":
    main()
