"""`spamd-train` for accounts other than root."""

import os
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

import pytest

import spamd
from tests.support.commands import TRAIN

NOBODY = 65534


@cache
def train_for_anyone():
    """The command's first words. The system's Python stands in for one that others cannot reach."""
    libraries = os.pathsep.join([str(Path(spamd.__file__).parents[1]), sysconfig.get_path("platlib")])
    system_python = f"/usr/bin/python3.{sys.version_info.minor}"
    for command in (["env", TRAIN], ["env", f"PYTHONPATH={libraries}", system_python, TRAIN]):
        if (
            subprocess.run([*command, "--help"], user=NOBODY, group=NOBODY, capture_output=True).returncode
            == 0
        ):
            return tuple(command)
    return pytest.skip("other accounts cannot run this Python or read this checkout")
