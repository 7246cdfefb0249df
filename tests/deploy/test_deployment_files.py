"""What can be checked of docker/ and deploy/ with no container engine, cluster or scheduler."""

import os
import re
import stat

import pytest

from deploying import VERSION, attempt, credentials, make_secrets, run
from harness import ROOT, task
from service import UNPARSABLE


def test_each_made_token_has_its_roles_and_no_more(unstarted, tmp_path):
    secrets = make_secrets(tmp_path / "secrets")
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o700
    unstarted.start_coordinator(
        *("--tls-cert", secrets / "tls.crt", "--tls-key", secrets / "tls.key"),
        *("--tokens", secrets / "tokens.txt"),
    )
    allowed = {}
    for name in ("worker", "prometheus", "nightly", "admin"):
        unstarted.credentials = credentials(secrets, name)
        tries = {
            "read": unstarted.run("status"),
            "submit": unstarted.try_submit({"one": (task(), UNPARSABLE)}),
            "admin": unstarted.run("prune", "--older-than", 1),
        }
        allowed[name] = [role for role, tried in tries.items() if tried.returncode == 0]
    assert allowed == {
        "worker": [],
        "prometheus": ["read"],
        "nightly": ["read", "submit"],
        "admin": ["read", "submit", "admin"],
    }


def test_the_certificate_has_the_names_given(tmp_path):
    secrets = make_secrets(tmp_path / "secrets", "assay.example.org", "192.0.2.7", "2001:db8::7")
    names = run("openssl", "x509", "-in", secrets / "tls.crt", "-noout", "-ext", "subjectAltName")
    assert names.splitlines()[1].strip().split(", ") == [
        "DNS:localhost",
        "IP Address:127.0.0.1",
        "DNS:assay.example.org",
        "IP Address:192.0.2.7",
        "IP Address:2001:DB8:0:0:0:0:0:7",
    ]


@pytest.mark.parametrize("name", ["a,DNS:b", "host:7420", "", "300.1.1.1"])
def test_a_bad_name_leaves_no_secrets(name, tmp_path):
    refused = attempt(ROOT / "deploy/make-secrets.sh", tmp_path / "secrets", name)
    assert refused.returncode != 0
    assert name in refused.stderr
    assert not (tmp_path / "secrets").exists()


def test_secrets_are_never_overwritten(tmp_path):
    secrets = make_secrets(tmp_path / "secrets")
    before = {file: file.read_bytes() for file in secrets.iterdir()}
    run(ROOT / "deploy/make-secrets.sh", secrets, status=2)
    assert {file: file.read_bytes() for file in secrets.iterdir()} == before


@pytest.mark.parametrize("of_results", [0, 1, 3])
@pytest.mark.parametrize("of_diff", [0, 1, 3])
def test_the_nightly_job_has_the_status_of_its_comparison(tmp_path, of_results, of_diff):
    statuses = f"results) exit {of_results};; diff) exit {of_diff};;"
    (tmp_path / "assay").write_text(f"#!/bin/sh\ncase $1 in {statuses} esac\n")
    (tmp_path / "assay").chmod(0o755)
    given = dict.fromkeys(["SERVER", "SECRETS", "JOB", "SYSTEM"], "x")
    given["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    script = ROOT / "deploy/helm/kernel-assay/files/nightly.sh"
    run("bash", script, "tonight.jsonl", "--", env=given, status=of_diff)


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        ("deploy/helm/kernel-assay/Chart.yaml", r"(?m)^(?:version|appVersion): (\S+)"),
        ("docker/compose.yaml", r"kernel-assay/\w+:(\S+)"),
        ("docker/Dockerfile", r"kernel-assay/\w+:(\S+)"),
        ("docs/deployment.md", r"kernel-assay/\w+:(\S+)"),
    ],
)
def test_the_version_is_the_projects_in(file, pattern):
    assert set(re.findall(pattern, (ROOT / file).read_text())) == {VERSION}


def test_images_are_built_with_the_libraries_that_the_set_up_installs():
    listed = re.search(r"packages=\((.*?)\)", (ROOT / "scripts/setup.sh").read_text(), re.DOTALL)[1]
    libraries = {name for name in listed.split() if name.endswith("-dev")}
    not_for_images = {"libboost-context-dev", "libgmock-dev", "libgtest-dev", "python3-dev"}
    for_images = (ROOT / "docker/build-packages.txt").read_text().split()
    assert libraries - set(for_images) == not_for_images


def test_an_images_context_has_what_cmake_reads():
    kept = re.findall(r"(?m)^!(\S+)", (ROOT / ".dockerignore").read_text())
    rules = (ROOT / "CMakeLists.txt").read_text() + (ROOT / "cmake/Install.cmake").read_text()
    words = re.findall(r"\w[\w./-]*", re.sub(r'#.*|".*"|DESTINATION \S+', "", rules))
    read = {word for word in words if (ROOT / word).exists()}
    assert {"proto", "LICENSE", "deploy/make-secrets.sh"} <= read
    assert {path for path in read if not path.startswith(tuple(kept))} == set()
