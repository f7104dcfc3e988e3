"""TLS on the TCP listener, with curl as the client."""

import json
import subprocess
import time

import pytest

from helpers.harness import TIMEOUT


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    def new_key(name, subject):
        return (f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key "
                f"-subj /CN={subject}")

    def issue(name, ca, extension, days=2):
        (folder / "extension").write_text(extension)
        openssl(f"req {new_key(name, name)} -out request")
        openssl(f"x509 -req -in request -CA {ca}.pem -CAkey {ca}.key -CAcreateserial "
                f"-days {days} -extfile extension -out {name}.pem")

    # They share a name, so only a check of the signature tells them apart.
    for ca in "ca", "other_ca":
        openssl(f"req -x509 {new_key(ca, 'ca')} -days 2 -out {ca}.pem")
    issue("server", "ca", "subjectAltName=IP:127.0.0.1\nextendedKeyUsage=serverAuth")
    issue("client", "ca", "extendedKeyUsage=clientAuth")
    issue("expired", "ca", "extendedKeyUsage=clientAuth", days=0)
    issue("foreign", "other_ca", "extendedKeyUsage=clientAuth")
    # OpenSSL 3.4 and later issue nothing that has already expired.
    time.sleep(2)
    return folder


@pytest.fixture
def node(node, pki):
    node.only_probes("launch")
    node.settings["daemon.tls_certificate"] = pki / "server.pem"
    node.settings["daemon.tls_key"] = pki / "server.key"
    return node


def curl(pki, url, *options, identity=None):
    if identity:
        options += ("--cert", f"{identity}.pem", "--key", f"{identity}.key")
    return subprocess.run(
        ["curl", "-q", "-s", "--noproxy", "*", "--cacert", "ca.pem", *options, url],
        cwd=pki, capture_output=True, text=True, timeout=TIMEOUT, check=False,
    ).stdout


def test_tcp_speaks_only_tls_and_the_socket_stays_plain(node, pki):
    assert node.start().url.startswith("https://")
    assert "gpuvet_node_state" in curl(pki, f"{node.url}/metrics")
    assert curl(pki, f"{node.url}/livez".replace("https", "http")) == ""
    assert node.request("GET", "/livez").status == 200


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_only_a_valid_client_certificate_gets_in(node, pki, version):
    node.settings["daemon.tls_client_ca"] = pki / "ca.pem"
    url = f"{node.start().url}/livez"
    options = [f"--tlsv{version}", "--tls-max", version]
    answers = {identity: curl(pki, url, *options, identity=identity)
               for identity in (None, "foreign", "expired", "server", "client")}
    assert answers == {None: "", "foreign": "", "expired": "", "server": "", "client": "ok\n"}


def test_a_client_certificate_gives_no_control(node, pki):
    node.settings["daemon.tls_client_ca"] = pki / "ca.pem"
    url = f"{node.start().url}/api/v1/pause"
    assert "TCP only reads" in curl(pki, url, "-X", "POST", identity="client")


@pytest.mark.parametrize("setting, file, cause", [
    ("daemon.tls_key", "absent.key", "absent.key"),
    ("daemon.tls_key", "client.key", "its unencrypted key"),
    ("daemon.tls_certificate", "server.key", "PEM certificate"),
    ("daemon.tls_client_ca", "ca.key", "at least one PEM certificate"),
    ("daemon.tls_key", None, "daemon.tls_key"),
])
def test_it_will_not_start_with_half_of_tls(node, pki, setting, file, cause):
    node.settings[setting] = pki / file if file else ""
    assert cause in node.refusal()


def test_fleet_takes_curls_options(node, pki):
    def reaches(*options):
        answer = node.cli("fleet", "--json", address, *options, cwd=pki).stdout
        return json.loads(answer)["unreachable"] == []

    node.settings["daemon.tls_client_ca"] = pki / "ca.pem"
    address = node.start().url.partition("://")[2]
    client = "--cert", "client.pem", "--key", "client.key"
    assert reaches("--cacert", "ca.pem", *client) and reaches("--insecure", *client)
    assert not (reaches() or reaches("--cacert", "ca.pem"))
    assert not reaches("--cacert", "other_ca.pem", *client)
    assert node.cli("fleet", address, "--cacert", "nowhere").returncode == 64
