"""The protocol's messages, made without the package under test."""

import subprocess
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory

from harness import ROOT


def compile_protocol(output, name):
    flags = ["--include_imports", f"--descriptor_set_out={output}", f"assay/v1/{name}"]
    subprocess.run(["protoc", *flags], cwd=ROOT / "proto", check=True)


def _load():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "protocol"
        compile_protocol(path, "worker_service.proto")
        files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file
    classes = message_factory.GetMessages(list(files))
    return {name.removeprefix("assay.v1."): kind for name, kind in classes.items()}


MESSAGES = _load()
