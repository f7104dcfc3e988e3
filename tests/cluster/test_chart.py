"""What the Helm chart renders, and what it refuses."""

import json
import shutil

import pytest
import yaml

from helpers.harness import GPUVET, GPUVETD, ROOT, run
from helpers.kubernetes import CHART

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not shutil.which("helm"), reason="needs helm on PATH, or micromamba"),
]

OPERATOR = [f"--api-versions=monitoring.coreos.com/v1/{kind}"
            for kind in ("PodMonitor", "PrometheusRule")]


def template(*arguments, chart=CHART, **options):
    return run("helm", "template", "any-name", chart, "--kube-version=1.34.0", *arguments,
               **options)


def render(*arguments, **options):
    """The objects, by "Kind/name"."""
    return {f"{each['kind']}/{each['metadata']['name']}": each
            for each in yaml.safe_load_all(template(*arguments, **options).stdout) if each}


def pod(objects, name):
    return objects[f"DaemonSet/{name}"]["spec"]["template"]


def test_the_manifests_are_what_the_chart_renders(tmp_path):
    run(ROOT / "tools/render-manifests", tmp_path)
    rendered = list(tmp_path.rglob("*.yaml"))
    assert len(rendered) == 6
    for file in rendered:
        assert file.read_text() == (
            ROOT / "conf/kubernetes" / file.relative_to(tmp_path)).read_text()


def test_each_vendor_gets_a_daemon_and_an_agent_that_needs_no_gpu_runtime():
    objects = render("--set=vendors.nvidia.image.tag=cuda")
    version = run(GPUVET, "--version").stdout.split()[1]
    assert {name: (pod(objects, name)["spec"].get("runtimeClassName"),
                   pod(objects, name)["spec"]["containers"][0]["image"])
            for name in (key.split("/")[1] for key in objects if key.startswith("DaemonSet"))} == {
        "gpuvet-amd": (None, f"gpuvet:{version}"), "gpuvet-agent-amd": (None, f"gpuvet:{version}"),
        "gpuvet-nvidia": ("nvidia", "gpuvet:cuda"), "gpuvet-agent-nvidia": (None, "gpuvet:cuda"),
    }
    assert pod(objects, "gpuvet-agent-amd")["spec"]["containers"][0]["args"] == ["--taint=node"]


def test_nvidias_nri_mode_and_a_sites_own_affinity():
    ours = {"key": "pool", "operator": "Exists"}
    objects = render("--set=vendors.nvidia.runtimeClassName=", "--set-json=affinity=" + json.dumps({
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [ours]}]}}}))
    assert "runtimeClassName" not in pod(objects, "gpuvet-nvidia")["spec"]

    def keys(name):
        required, = pod(objects, name)["spec"]["affinity"]["nodeAffinity"].values()
        return [each["key"] for each in required["nodeSelectorTerms"][0]["matchExpressions"]]

    assert keys("gpuvet-nvidia") == ["pool", "nvidia.com/gpu.deploy.client"]
    assert keys("gpuvet-agent-nvidia") == keys("gpuvet-amd") == ["pool"]


def test_a_packed_chart_carries_the_alerts_and_the_dashboard(tmp_path):
    run("helm", "package", CHART, f"--destination={tmp_path}")
    packed, = tmp_path.iterdir()
    assert not {"PodMonitor/gpuvet", "PrometheusRule/gpuvet"} & set(render(chart=packed))
    objects = render(*OPERATOR, chart=packed)
    assert "PodMonitor/gpuvet" in objects
    assert objects["PrometheusRule/gpuvet"]["spec"] == yaml.safe_load(
        (ROOT / "conf/prometheus/gpuvet-alerts.yml").read_text())
    assert objects["ConfigMap/gpuvet-dashboard"]["data"] == {
        "gpuvet-fleet.json": (ROOT / "conf/grafana/gpuvet-fleet.json").read_text()}


def test_settings_are_part_of_the_pod_and_the_daemon_reads_them(tmp_path):
    (tmp_path / "values.yaml").write_text(
        "settings: {gpus: {expected: 8, exclude: ['0000:01:00.0', GPU-1]},\n"
        "           probes: {max_age: 1000000}, daemon: {job_reports: off}}\n"
        "vendors: {amd: {settings: {gpus: {expected: 0}}}}\n")
    objects = render(f"--values={tmp_path}/values.yaml")
    for name, expected in ("gpuvet-amd", 0), ("gpuvet-agent-nvidia", 8):
        text = pod(objects, name)["metadata"]["annotations"]["gpuvet/settings"]
        assert text == ("[daemon]\njob_reports = false\n[gpus]\nexclude = 0000:01:00.0, GPU-1\n"
                        f"expected = {expected}\n[probes]\nmax_age = 1000000\n")
        (tmp_path / "gpuvet.conf").write_text(text)
        run(GPUVETD, "--check-config", "--config", tmp_path / "gpuvet.conf")


def test_a_daemon_with_tls_is_scraped_with_tls():
    def endpoint(*values):
        return render(*OPERATOR, *values)["PodMonitor/gpuvet"]["spec"]["podMetricsEndpoints"][0]

    secure = endpoint("--set=settings.daemon.tls_certificate=/a,podMonitor.tlsConfig.serverName=b")
    assert (secure["scheme"], secure["tlsConfig"]) == ("https", {"serverName": "b"})
    assert "scheme" not in endpoint()


def test_gke_gets_the_quota_that_it_needs():
    assert "ResourceQuota/gpuvet" in render("--kube-version=1.34.1-gke.1")
    assert "ResourceQuota/gpuvet" not in render()


@pytest.mark.parametrize("values, named", [
    ("enforced=false", "enforced"),
    ("deviceTaints=perhaps", "deviceTaints"),
    ("vendors.amd.nodeselector.a=b", "nodeselector"),
    ("maxUnavailable=0%", "maxUnavailable"),
    ("settings.gpus.interval=1h", "settings.gpus.interval is not a setting"),
    ("settings.gpu.expected=8", "settings.gpu.expected is not a setting"),
    ("settings.daemon.socket=/a", "set by the chart"),
    ("settings.gpus.exclude=a\n[daemon]", "exclude"),
    ("vendors.amd.enabled=false,vendors.nvidia.enabled=false", "no node would be watched"),
    ("burn.nodes={one}", "burn.vendor"),
    ("burn.vendor=amd,burn.claim=true,burn.idle.schedule=@daily", "burn.claim"),
    ("burn.vendor=amd,burn.idle.schedule=@daily,burn.idle.duration=1h", "deadlineSeconds"),
    ("burn.vendor=amd,burn.idle.schedule=@daily,burn.idle.duration=0.5h 20min", "deadlineSeconds"),
    ("burn.idle.duration=1.2.3min", "duration"),
    ("podMonitor.enabled=true,vendors.amd.settings.daemon.tls_certificate=/a", "tlsConfig"),
    ("podMonitor.enabled=true,podMonitor.tlsConfig.serverName=b", "tls_certificate"),
])
def test_a_bad_value_is_named(values, named):
    done = template(f"--set={values}", check=False)
    assert done.returncode == 1 and named in done.stderr


def test_a_long_burn_of_one_node_leaves_the_idle_burns_short():
    objects = render("--set=burn.vendor=amd,burn.duration=2h,burn.nodes={one}",
                     "--set=burn.idle.schedule=@daily")
    job, = (each for each in objects.values()
            if each["kind"] == "Job" and "burn" in each["metadata"]["name"])
    idle = objects["CronJob/gpuvet-idle-burn"]["spec"]["jobTemplate"]
    assert [each["spec"]["template"]["spec"]["containers"][0]["args"][1:3]
            for each in (job, idle)] == [["--for", "2h"], ["--for", "10min"]]
