"""maturin's build backend, with the `cpuscope` command added to the wheel's scripts.

The command is built from this checkout, unless CPUSCOPE_COMMAND is the path of one that has been.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin
from maturin import prepare_metadata_for_build_wheel as prepare_metadata_for_build_wheel

# maturin packs the folder that is named after the native module, if there is one.
DATA = Path("cpuscope._native.data")

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def build_wheel(folder: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    with command_in_data(config_settings):
        return maturin.build_wheel(folder, config_settings, metadata_directory)


def build_editable(folder: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    with command_in_data(config_settings):
        return maturin.build_editable(folder, config_settings, metadata_directory)


@contextmanager
def command_in_data(config_settings: Any) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch:
        command = os.environ.get("CPUSCOPE_COMMAND") or build_command(config_settings, scratch)
        (DATA / "scripts").mkdir(parents=True, exist_ok=True)
        shutil.copy(command, DATA / "scripts")
    try:
        yield
    finally:
        shutil.rmtree(DATA)


def build_command(config_settings: Any, root: str) -> Path:
    """Builds it in the Cargo profile that maturin will use."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--profile", default="release")
    options, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(config_settings))
    install = ["cargo", "install", "--locked", "--path", "../../crates/cpuscope-cli"]
    subprocess.run([*install, "--profile", options.profile, "--root", root], check=True)
    [command] = Path(root, "bin").iterdir()
    return command
