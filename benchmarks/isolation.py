"""Keeps the benchmarks off the network: the other filters call out by default."""

import os
import socket
import subprocess
import sys

_INSIDE = "SPAMD_BENCHMARK_ISOLATED"


def isolate():
    """Starts this command again in a network namespace that has nothing but loopback."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not os.environ.get(_INSIDE):
        if os.geteuid() != 0:
            sys.exit("Run this as root: it makes a network namespace and starts private servers.")
        command = ["unshare", "-n", sys.executable, *sys.orig_argv[1:]]
        os.execvpe(command[0], command, os.environ | {_INSIDE: "1"})
    require_isolation()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def require_isolation():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Other filters run only in a network namespace with nothing but loopback.")
