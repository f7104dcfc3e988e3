"""The alerts, the runbook that they link to and the dashboard, with a real Prometheus."""

import json
import re
import shutil

import yaml

from helpers.harness import ROOT, gpu_id, run, small_gpu, wait_for
from helpers.peers import prometheus

CONF = ROOT / "conf/prometheus"
RULE_TESTS = ROOT / "tests/conf/alert_cases.yml"
RULES = [rule for group in yaml.safe_load((CONF / "gpuvet-alerts.yml").read_text())["groups"]
         for rule in group["rules"]]


def test_promtool_sees_each_alert_fire():
    run("promtool", "test", "rules", RULE_TESTS)
    fired = {
        case["alertname"] for test in yaml.safe_load(RULE_TESTS.read_text())["tests"]
        for case in test.get("alert_rule_test", []) if case.get("exp_alerts")
    }
    assert fired == {rule["alert"] for rule in RULES if "alert" in rule}


def write_config(node, folder):
    """The shipped example, aimed at this node and in a hurry."""
    config = yaml.safe_load((CONF / "prometheus.yml").read_text())
    config["global"] = {"evaluation_interval": "1s"}
    config["scrape_configs"][0].update(
        scrape_interval="1s", static_configs=[{"targets": [node.url.removeprefix("http://")]}])
    shutil.copy(CONF / "gpuvet-alerts.yml", folder)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return folder / "prometheus.yml"


def test_a_planted_fault_fires_the_alert_and_the_dashboard_has_data(node, tmp_path):
    readings = {"ecc_corrected": 0, "temperature_celsius": 50, "power_watts": 90,
                "power_limit_watts": 700}
    healthy = small_gpu(units=2, telemetry=readings)
    node.only_probes("arithmetic", "transfer")
    node.write(*[healthy] * 3)
    node.settings.update({"probes.interval": "500ms", "probes.full_interval": "1s"})
    node.start().wait_for_state("healthy")
    wait_for(lambda: all(gpu["full_round"] for gpu in node.status()["gpus"]), "full rounds")
    node.settings.update({"probes.interval": "1d", "probes.full_interval": "0"})
    node.reload()
    with prometheus(write_config(node, tmp_path)) as query:
        wait_for(lambda: query("count_over_time(gpuvet_build_info[1h]) > 2"), "a few scrapes")
        assert query('ALERTS{alertstate="firing"}') == []

        node.write(healthy, {**healthy, "fault": {"kind": "copy_bit"}}, healthy)
        node.control("run", gpus=[gpu_id(1)])
        [alert] = wait_for(lambda: query('ALERTS{alertstate="firing"}'), "an alert")
        assert alert["metric"].items() >= {
            "alertname": "GpuvetGpuFailed", "gpu_address": gpu_id(1), "reason": "wrong_result",
            "action": node.gpu(1)["action"],
        }.items()

        wait_for(lambda: query("gpuvet:full_round_rate:to_median"), "the recorded series")
        dashboard = json.loads((ROOT / "conf/grafana/gpuvet-fleet.json").read_text())
        queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        assert [text for text in queries if not query(text.replace("$instance", ".*"))] == []
        # Every metric that an alert or the dashboard's menu names must exist under that name.
        named = re.findall(r"gpuvet[_:][\w:]+", str([RULES, dashboard["templating"]]))
        assert [name for name in set(named) if not query(name)] == ["gpuvet:node_trouble"]
        [share] = [text for text in queries if "86400" in text]
        assert query(share.replace("$instance", ".*"))[0]["value"][1] == "1"

        node.control("hold", owner="job")
        node.control("clear", gpus=[gpu_id(1)])
        wait_for(lambda: query("count_over_time((gpuvet_gpu_owes_round == 1)[1m:1s]) > 2"))
        node.stop()
        wait_for(lambda: query("count_over_time((up == 0)[1m:1s]) > 2"), "failed scrapes")
        [still] = query('ALERTS{alertstate="firing"}')
        assert still["metric"] == alert["metric"]
