"""The Makefile's ccache settings, on a small project with a precompiled header."""

import os
import subprocess
from pathlib import Path

MAKEFILE = Path(__file__).parents[1] / "Makefile"
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(small CXX)
add_library(small small.cc)
target_include_directories(small PRIVATE .)
target_precompile_headers(small PRIVATE <small.h>)
"""
BUILD = (
    "cmake -S . -B build -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache && cmake --build build"
    " && ccache --print-stats"
)


def build(checkout, comment, before="true"):
    """Builds a new checkout, with the cache that its neighbours use."""
    checkout.mkdir()
    (checkout / "CMakeLists.txt").write_text(PROJECT)
    (checkout / "small.h").write_text(f"#pragma once\n// {comment}\nstruct Small {{}};\n")
    (checkout / "small.cc").write_text(f'#include "small.h"\nSmall {comment};\n')
    return subprocess.run(
        ["make", "-f", MAKEFILE, "--eval", f"small: ; {before}; {BUILD}", "small"],
        cwd=checkout,
        env={"PATH": os.environ["PATH"], "CCACHE_DIR": str(checkout.parent / "cache")},
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_header_whose_comment_changed_still_builds(tmp_path):
    assert build(tmp_path / "first", "one").returncode == 0
    second = build(tmp_path / "second", "two")
    assert second.returncode == 0, second.stdout


def test_what_was_matched_on_preprocessed_text_is_not_reused(tmp_path):
    defaults = "unset CCACHE_DEPEND CCACHE_NAMESPACE"
    build(tmp_path / "first", "one", defaults)
    build(tmp_path / "second", "two", defaults)
    third = build(tmp_path / "third", "two")
    assert third.returncode == 0, third.stdout


def test_checkouts_share_a_precompiled_header_and_what_is_built_on_it(tmp_path):
    build(tmp_path / "first", "one")
    assert "direct_cache_hit\t2\n" in build(tmp_path / "second", "one").stdout
