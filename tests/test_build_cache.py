"""The Makefile's ccache settings and cmake/Unity.cmake, on a small project."""

import os
import subprocess

from harness import ROOT

PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(small CXX)
add_executable(small main.cc one.cc two.cc)
include({ROOT}/cmake/Unity.cmake)
unite_targets(${{PROJECT_SOURCE_DIR}})
"""
BUILD = (
    "ccache --zero-stats && cmake -S . -B build -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache"
    " -DCMAKE_CXX_FLAGS=-g1 -DASSAY_UNITY_SIZE=2 && cmake --build build && ccache --print-stats"
)


def build_and_run(checkout, two):
    """Returns the hits in the cache that all checkouts share, and the program's status."""
    checkout.mkdir()
    (checkout / "CMakeLists.txt").write_text(PROJECT)
    (checkout / "main.cc").write_text("int One(); int Two(); int main() { return One() + Two(); }")
    (checkout / "one.cc").write_text("int One() { return 1; }")
    (checkout / "two.cc").write_text(f"int Two() {{ return {two}; }}")
    for source in checkout.iterdir():
        os.utime(source, (0, 0))  # ccache passes over files that may still be changing.
    printed = subprocess.check_output(
        ["make", "-f", ROOT / "Makefile", "--eval", f"small: ; {BUILD}", "small"],
        cwd=checkout,
        env={"PATH": os.environ["PATH"], "CCACHE_DIR": str(checkout.parent / "cache")},
        text=True,
    )
    hits = int(printed.split("direct_cache_hit\t")[1].split()[0])
    return hits, subprocess.run([checkout / "build/small"]).returncode


def test_checkouts_share_each_group_of_sources_that_is_unchanged(tmp_path):
    assert build_and_run(tmp_path / "first", 2) == (0, 3)
    assert build_and_run(tmp_path / "second", 2) == (2, 3)
    assert build_and_run(tmp_path / "third", 5) == (1, 6)
