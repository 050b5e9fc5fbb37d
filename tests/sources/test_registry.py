import base64
import hashlib
import json
import os
import ssl
import subprocess

import pytest

from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.images import registry as client
from bisect_rocm.images import routes
from bisect_rocm.images.references import mirrored, parse_reference
from bisect_rocm.images.registry import Denied, Registries
from bisect_rocm.net.http import Http
from tests.rig.daemons import free_port
from tests.rig.needs import need
from tests.rig.server import Fault
from tests.sources.hub import Hub

TAGS = {"rocm/a": [f"6.{minor}" for minor in range(10)]}


def tags_of(hub, repository="rocm/a"):
    return Registries(Http()).tags(f"{hub.host}/{repository}")


def digest(reference):
    return Registries(Http()).digest(reference)


@pytest.fixture
def docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return lambda config: (tmp_path / "config.json").write_text(json.dumps(config))


def stored(hub, login):
    return {"auths": {hub.host: {"auth": base64.b64encode(login.encode()).decode()}}}


def test_pages_are_followed_and_an_expired_token_is_replaced():
    with Hub(TAGS, page=2, uses=2) as hub:
        assert tags_of(hub) == TAGS["rocm/a"]
    assert hub.served == [("GET", "rocm/a/tags/list")] * 5
    assert len(hub.tokens) == 3


@pytest.mark.parametrize("scheme", ["Bearer", "Basic"])
def test_a_stored_login_is_used(docker_config, scheme):
    with Hub(TAGS, scheme=scheme, login="me:s\u00e9:cret") as hub:
        with pytest.raises(Denied, match=f"docker login {hub.host}"):
            tags_of(hub)
        docker_config(stored(hub, "me:s\u00e9:cret"))
        assert tags_of(hub) == TAGS["rocm/a"]


def test_an_identity_token_is_sent_as_a_password(docker_config):
    with Hub(TAGS, login="00000000-0000-0000-0000-000000000000:refresh") as hub:
        docker_config({"auths": {hub.host: {"identitytoken": "refresh"}}})
        assert tags_of(hub) == TAGS["rocm/a"]


def test_a_credential_helper_is_asked(docker_config, tmp_path, monkeypatch):
    helper = tmp_path / "docker-credential-test"
    helper.write_text("""#!/bin/sh\ncat >/dev/null\necho '{"Username": "me", "Secret": "pw"}'\n""")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with Hub(TAGS, login="me:pw") as hub:
        docker_config({"credHelpers": {hub.host: "test"}})
        assert tags_of(hub) == TAGS["rocm/a"]


@pytest.mark.parametrize(
    ("variable", "value", "file"),
    [
        ("XDG_RUNTIME_DIR", ".", "containers/auth.json"),
        ("HOME", ".", ".config/containers/auth.json"),
        ("REGISTRY_AUTH_FILE", "logins", "logins"),
        ("HOME", ".", ".apptainer/docker-config.json"),
        ("HOME", ".", ".singularity/docker-config.json"),
    ],
)
def test_podmans_and_apptainers_logins_are_used(docker_config, tmp_path, monkeypatch, variable, value, file):
    docker_config({"credsStore": "absent"})
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv(variable, str(tmp_path / value))
    with Hub(TAGS, login="me:pw") as hub:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(json.dumps(stored(hub, "me:pw")))
        assert tags_of(hub) == TAGS["rocm/a"]


def test_the_engines_mirror_serves_where_docker_hub_is_out_of_reach(monkeypatch):
    monkeypatch.setattr(routes, "HUB_ADDRESS", f"127.0.0.1:{free_port()}")
    with Hub() as empty, Hub({"cache/rocm/a": ["6.0"]}) as full:
        info = {"RegistryConfig": {"Mirrors": [f"{empty.url}/", f"{full.url}/cache/"]}}
        assert Registries(Http(), info).tags("rocm/a") == ["6.0"]
        # That a mirror lacks it does not show that a release is gone.
        with pytest.raises(MachineError, match="Can't reach") as caught:
            Registries(Http(), info).digest("rocm/a:6.1")
        assert not isinstance(caught.value, Unavailable)


@pytest.mark.parametrize("listed_by", ["name", "network", None])
def test_plain_http_on_the_lan_is_for_registries_that_the_engine_lists(docker_config, monkeypatch, listed_by):
    for module in (routes, client):
        monkeypatch.setattr(module, "is_loopback", lambda _: False)
    with Hub(TAGS, login="me:pw") as hub:
        docker_config(stored(hub, "me:pw"))
        config = {
            "IndexConfigs": {hub.host: {"Secure": listed_by != "name", "Mirrors": None}},
            "InsecureRegistryCIDRs": ["127.0.0.0/8" if listed_by == "network" else "10.0.0.0/8"],
        }
        registries = Registries(Http(), {"RegistryConfig": config})
        if listed_by:
            assert registries.tags(f"{hub.host}/rocm/a") == TAGS["rocm/a"]
        else:
            with pytest.raises(MachineError, match="speaks https"):
                registries.tags(f"{hub.host}/rocm/a")


def test_an_authority_in_the_engines_certs_d_is_trusted_for_that_registry(tmp_path, monkeypatch):
    need("openssl")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=h"
    make += " -keyout key -out ca.crt -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls, hub = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Hub(TAGS, scheme="Basic")
    tls.load_cert_chain(tmp_path / "ca.crt", tmp_path / "key")
    hub.socket = tls.wrap_socket(hub.socket, server_side=True)
    monkeypatch.setattr(routes, "is_loopback", lambda _: False)
    monkeypatch.setattr(routes, "CERTIFICATE_FOLDERS", [tmp_path])
    with hub:
        with pytest.raises(MachineError, match="not trusted"):
            tags_of(hub)
        (tmp_path / hub.host).mkdir()
        (tmp_path / "ca.crt").rename(tmp_path / hub.host / "ca.crt")
        assert tags_of(hub) == TAGS["rocm/a"]


def test_a_rate_limit_names_the_login_that_raises_it(serve, tmp_path):
    host = serve(tmp_path, fault=lambda _: Fault(status=429)).url.removeprefix("http://")
    with pytest.raises(MachineError, match=f"429 .* `docker login {host}`"):
        Registries(Http(attempts=1)).describe(f"{host}/rocm/a:6.0")


def test_a_layers_token_is_renewed():
    layer = client.Layer("", 4, "sha256:1", "")
    with Hub(TAGS, {"rocm/a/blobs/sha256:1": [1234]}, uses=1) as hub:
        registries = Registries(Http())
        for _ in range(2):
            with registries.open(f"{hub.host}/rocm/a:6.0", layer, "") as stream:
                assert stream.read() == b"1234"
    assert len(hub.tokens) == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("config", [{"credsStore": "absent"}, {"auths": {"x": {"auth": "?"}}}, [1]])
def test_broken_logins_do_not_block_public_images(docker_config, config):
    docker_config(config)
    with Hub(TAGS) as hub:
        assert tags_of(hub) == TAGS["rocm/a"]


def test_a_stale_login_is_named_without_its_password(docker_config):
    with Hub(TAGS, login="me:new") as hub:
        docker_config(stored(hub, "me:hunter2"))
        with pytest.raises(MachineError, match="refused the stored login of me") as caught:
            tags_of(hub)
    assert "hunter2" not in str(caught.value)
    assert not isinstance(caught.value, Unavailable)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (["<html>"], "did not send a list of tags"),
        ([{"tags": [1]}], "did not send a list of tags"),
        ([{"tags": []}, {"Link": '</v2/rocm/a/tags/list>; rel="next"'}], "without end"),
    ],
)
def test_nonsense_is_a_fault_of_the_machine(reply, message):
    with Hub(TAGS, {"rocm/a/tags/list": reply}) as hub, pytest.raises(MachineError, match=message):
        tags_of(hub)


def test_layers_come_from_the_amd64_image_of_an_index():
    def named(document):
        return f"sha256:{hashlib.sha256(json.dumps(document).encode()).hexdigest()}"

    config = {"rootfs": {"diff_ids": ["sha256:1", "sha256:2"]}}
    layers = [{"size": size, "digest": "", "mediaType": ""} for size in (5, 7)]
    manifest = {"config": {"digest": named(config)}, "layers": layers}
    entries = [("arm64", "sha256:a"), ("amd64", named(manifest))]
    index = {"manifests": [{"platform": {"os": "linux", "architecture": a}, "digest": d} for a, d in entries]}
    documents = {
        "rocm/a/manifests/6.0": [index],
        f"rocm/a/manifests/{named(manifest)}": [manifest],
        f"rocm/a/blobs/{named(config)}": [config],
    }
    with Hub(TAGS, documents) as hub:
        described = Registries(Http()).describe(f"{hub.host}/rocm/a:6.0")
        assert [layer[:2] for layer in described.layers] == [("sha256:1", 5), ("sha256:2", 7)]
        assert len(hub.served) == 3
        layers.pop()
        with pytest.raises(MachineError, match="does not match its digest"):
            Registries(Http()).describe(f"{hub.host}/rocm/a:6.0")


def test_a_digest_costs_no_pull_unless_the_registry_withholds_it():
    documents = {
        "rocm/a/manifests/6.0": [{}, {"Docker-Content-Digest": "sha256:f"}],
        "rocm/a/manifests/6.1": [{}],
    }
    with Hub(TAGS, documents) as hub:
        assert digest(f"{hub.host}/rocm/a:6.0") == "sha256:f"
        assert hub.served == [("HEAD", "rocm/a/manifests/6.0")]
        assert digest(f"{hub.host}/rocm/a:6.1") == f"sha256:{hashlib.sha256(b'{}').hexdigest()}"
        with pytest.raises(Unavailable, match=r"has no 6\.2"):
            digest(f"{hub.host}/rocm/a:6.2")


def test_layers_and_digest_agree_with_a_real_engine(engine, push_image):
    reference = push_image("sources/agree", "6.0", files={"/note": b"a layer of its own"})
    image = engine.client.images.pull(reference)
    assert Registries(Http()).tags(reference.removesuffix(":6.0")) == ["6.0"]
    assert [layer.id for layer in Registries(Http()).describe(reference).layers] == image.attrs["RootFS"][
        "Layers"
    ]
    assert f"{reference.removesuffix(':6.0')}@{digest(reference)}" in image.attrs["RepoDigests"]


@pytest.mark.parametrize(
    ("reference", "registry", "expected"),
    [
        ("ubuntu:18.04", "mirror.example", "mirror.example/library/ubuntu:18.04"),
        ("rocm/jax", "https://mirror.example/hub/", "mirror.example/hub/rocm/jax"),
        ("rocm/jax", "http://[::1]:5000", "[::1]:5000/rocm/jax"),
        ("localhost/jax:1", "mirror.example", "localhost/jax:1"),
        ("quay.io/a/b", "mirror.example", "quay.io/a/b"),
        ("ubuntu:18.04", None, "ubuntu:18.04"),
    ],
)
def test_mirrored(reference, registry, expected):
    assert mirrored(reference, registry) == expected


@pytest.mark.parametrize("registry", ["", "mirror", "http://mirror.example", "a b:1", "me:pw@mirror.example"])
def test_a_registry_that_docker_would_misread_is_refused(registry):
    with pytest.raises(UsageError, match="--registry") as caught:
        mirrored("ubuntu", registry)
    assert "pw@" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("ubuntu", ("docker.io", "library/ubuntu", "latest")),
        ("index.docker.io/rocm/jax:a_1", ("docker.io", "rocm/jax", "a_1")),
        ("host:5000/a/b/c:1@sha256:0f", ("host:5000", "a/b/c", "sha256:0f")),
    ],
)
def test_references(text, parts):
    assert parse_reference(text) == parts
