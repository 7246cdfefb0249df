"""Installs the packages of `make package` in a new Debian 12, and boots it to run the units.

It needs root, debootstrap and podman, and downloads PyTorch. The root sees nothing of the checkout.
Debian 12 may lack the build's Python, so that one is lent to it, without its packages.
"""

import json
import shutil
import ssl
import sys
import uuid

import pytest

from deploying import PACKAGES, assert_only_the_sound_examples_pass, attempt, commands_under, run
from harness import wait_for

PATH = "PATH=/usr/sbin:/usr/bin:/opt/python/bin"
# The lent Python needs the libraries.
SYSTEM = """
apt-get update
apt-get install -y --no-install-recommends cmake make openssl sudo systemd \
  ca-certificates libbz2-1.0 libexpat1 libffi8 libsqlite3-0
echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/check
echo 'Defaults !secure_path, env_keep += "PIP_CERT"' > /etc/sudoers.d/check
echo /opt/python/lib > /etc/ld.so.conf.d/python.conf
ldconfig
useradd --create-home someone
"""


def shell(root, script, *flags, **options):
    command = ("podman", "run", "--rm", f"--env={PATH}", *flags, "--rootfs", root)
    return run(*command, "bash", "-ec", script, **options)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("debian") / "root"
    run("debootstrap", "--variant=minbase", "bookworm", root)
    unwanted = shutil.ignore_patterns("site-packages", "test", "__pycache__")
    if sys.base_prefix != "/usr":
        shutil.copytree(sys.base_prefix, root / "opt/python", symlinks=True, ignore=unwanted)
    shutil.copytree(PACKAGES, root / "srv/dist", ignore=shutil.ignore_patterns("_*"))
    # This machine's authorities, in case its package index has a private one.
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/authorities.pem")
    flags = ("--network=host", "--workdir=/srv", "--env=PIP_CERT=/etc/authorities.pem")
    python = "apt-get install python3-dev python3-venv\n" if sys.base_prefix == "/usr" else ""
    shell(root, SYSTEM + python + commands_under("Packages")[1], *flags)
    yield root
    shutil.rmtree(root)


def as_someone(root, script, **options):
    flags = ("--network=none", "--user=someone", "--workdir=/home/someone")
    return shell(root, script, *flags, **options)


def test_it_audits_the_examples(root):
    as_someone(root, commands_under("Packages")[2], status=1)
    lines = (root / "home/someone/verdicts.jsonl").read_text().splitlines()
    assert_only_the_sound_examples_pass(map(json.loads, lines))


def test_another_project_links_libverify(root):
    assert as_someone(root, commands_under("Linking libverify")[0]).endswith("select: EXC-01\n")


@pytest.fixture
def booted(root):
    name = f"assay-check-{uuid.uuid4().hex}"
    # systemd makes mounts to confine each unit.
    flags = ("--network=none", "--systemd=always", "--cap-add=SYS_ADMIN", "--workdir=/srv")
    run(
        "podman",
        "run",
        "--detach",
        "--name",
        name,
        *flags,
        "--rootfs",
        root,
        "/lib/systemd/systemd",
    )
    inside = ("podman", "exec", f"--env={PATH}", name, "bash", "-ec")
    try:
        wait_for(lambda: attempt(*inside, "systemctl is-active basic.target").returncode == 0)
        # As systemd does on a real machine. Credentials are mounts, and need it.
        run(*inside, "mount --make-rshared /")
        yield lambda script, **options: run(*inside, script, **options)
    finally:
        print(attempt(*inside, "journalctl --unit 'assay-*'").stdout)
        run("podman", "rm", "--force", name)


def test_the_units_serve_an_audit_and_the_worker_drains(booted):
    assert booted("systemd-analyze verify /usr/lib/systemd/system/assay-*.service 2>&1") == ""
    booted("mkdir /etc/assay; echo ASSAY_FLAGS=--device=cpu > /etc/assay/worker.env")
    for commands in commands_under("systemd"):
        booted(commands)
    service = "--server localhost:7420 --tls-ca secrets/ca.crt --token-file secrets/admin.token"
    pair = "/usr/share/assay/examples/relu/{reference,sound}.py"
    batch = booted(f"assay submit {pair} {service}").splitlines()[-1]
    wait_for(lambda: booted("find /var/cache/assay-worker -name '*candidate.py' || true"), 300)
    booted("systemctl stop assay-worker")
    booted(f"assay results {batch} {service}")
    assert booted("systemctl show assay-worker --property Result --value") == "success\n"
    for secret in ("/etc/assay/tls.key", "/var/lib/assay/assay.db"):
        booted(f"test -s {secret}; sudo -u assay-worker test ! -r {secret}")


def test_removal_leaves_no_program_behind(root):
    shell(root, "apt-get remove 'kernel-assay*'", "--network=none")
    assert [*root.glob("usr/*/assay*")] == []
