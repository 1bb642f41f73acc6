"""Runs the installed executables as a user would."""

import subprocess
import sys
from pathlib import Path

FILTER = str(Path(sys.executable).parent / "spamd-filter")
TRAIN = str(Path(sys.executable).parent / "spamd-train")


def run(*command, stdin=b"", status=0, **options):
    """The finished process, with its output as text. Fails unless it exits with `status`."""
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stdout + done.stderr
    return done
