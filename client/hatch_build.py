"""Compiles the repository's protocol into the package's descriptor set and type stub."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DescriptorSetHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # An sdist has both, and no proto/ beside it.
        protos = root.parent / "proto"
        if not protos.is_dir():
            raise FileNotFoundError(f"{protos} is missing; build from a whole checkout or an sdist")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", "--include_imports"]
        output = f"--descriptor_set_out={root / 'src/kernel_assay/protocol.binpb'}"
        subprocess.run([*protoc, output, "assay/v1/audit_service.proto"], cwd=protos, check=True)
        write = "from kernel_assay._evidence import stub_lines; print(*stub_lines(), sep='\\n')"
        stub = subprocess.check_output([sys.executable, "-Bc", write], cwd=root / "src")
        (root / "src/kernel_assay/_evidence.pyi").write_bytes(stub)
