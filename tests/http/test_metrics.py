"""The metrics, as promtool and a real Prometheus see them."""

import json
import subprocess

from helpers.harness import gpu_id, small_gpu, wait_for
from helpers.peers import prometheus

HOSTILE_MODEL = 'A"} 1\\n\\ <b>é#{x="y'


def write_config(node):
    config = node.folder / "prometheus.json"
    config.write_text(json.dumps({"scrape_configs": [{
        "job_name": "gpuvet", "scrape_interval": "1s",
        "static_configs": [{"targets": [node.url.removeprefix("http://")]}],
    }]}))
    return config


def promtool(text):
    check = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True,
                           text=True, check=False)
    return check.returncode, check.stdout + check.stderr


def test_promtool_is_silent_on_a_node_with_a_bit_of_everything(node):
    telemetry = {"ecc_corrected": 3, "ecc_uncorrected": 0, "xid": 94}
    node.write(small_gpu(model=HOSTILE_MODEL, telemetry=telemetry), small_gpu("drop_launch"),
               small_gpu(busy=True), {"absent": True})
    assert promtool(node.start().get("/metrics").text) == (0, "")
    node.wait_for_state("degraded", gpu=0)
    node.wait_for_state("failed", gpu=1)
    node.control("pause")

    text = node.get("/metrics").text
    assert promtool(text) == (0, "")
    assert f'gpuvet_gpu_ecc_corrected_total{{gpu_address="{gpu_id(0)}"}} 3\n' in text
    series = [line.rpartition(" ")[0] for line in text.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    assert sum(gpu_id(0) in name for name in series) <= 200


def test_prometheus_sees_a_gpu_fail(node):
    node.only_probes("launch")
    node.write(small_gpu(model=HOSTILE_MODEL), small_gpu())
    node.start().wait_for_state("healthy")
    assert node.gpu(0)["model"] == HOSTILE_MODEL

    with prometheus(write_config(node)) as query:
        def gpus(expression):
            return {series["metric"]["gpu_address"] for series in query(expression)}

        wait_for(lambda: gpus('gpuvet_gpu_state{state="healthy"} == 1') == {gpu_id(0), gpu_id(1)})
        assert query('gpuvet_gpu_info{index="0"}')[0]["metric"]["model"] == HOSTILE_MODEL
        assert len(gpus("time() - gpuvet_gpu_last_pass_timestamp_seconds < 600")) == 2

        node.write(small_gpu(model=HOSTILE_MODEL), small_gpu("drop_launch"))
        node.control("run")
        assert wait_for(lambda: gpus('gpuvet_gpu_state{state="failed"} == 1')) == {gpu_id(1)}
        assert gpus('gpuvet_probe_success{probe="launch"} == 0') == {gpu_id(1)}
        assert gpus('gpuvet_gpu_reason{reason="wrong_result"}') == {gpu_id(1)}
