"""CPU time and memory of a process and all that it started, from Linux's /proc."""

import os
import re
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

_GONE = (FileNotFoundError, ProcessLookupError)


def family(pids):
    for pid in pids:
        yield pid
        with suppress(*_GONE):
            for task in list(Path(f"/proc/{pid}/task").iterdir()):
                with suppress(*_GONE):
                    yield from family(map(int, (task / "children").read_text().split()))


def cpu_seconds(pids):
    total = 0.0
    for pid in family(pids):
        with suppress(OSError):
            reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            total += sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
            total += time.clock_gettime(~pid << 3 | 2)  # clock_getcpuclockid(pid): all threads, to the ns
    return total


def megabytes(pids, field="Pss"):
    """`field` is a line of smaps_rollup: Pss, or Pss_Anon for what no file backs."""
    total = 0
    for pid in family(pids):
        with suppress(*_GONE):
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            total += sum(map(int, re.findall(rf"(?m)^{field}: +(\d+)", rollup)))
    return total / 1024


class Cost(NamedTuple):
    seconds: float
    cpu: float
    peak: float  # MB of anonymous memory, sampled ten times a second

    def __str__(self):
        return f"{self.seconds:.3g} s ({self.cpu:.3g} s CPU)"


def cost(*command, stdin=os.devnull, statuses=(0,)):
    """Runs a command to its end, start-up included."""
    peaks, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.1):
            peaks.append(megabytes([process.pid], "Pss_Anon"))

    with open(stdin, "rb") as source, TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(map(str, command), stdin=source, stdout=subprocess.DEVNULL, stderr=errors)
        threading.Thread(target=watch).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        finally:
            done.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            errors.seek(0)
            raise RuntimeError(f"{command[0]} failed: {errors.read()[-2000:].decode(errors='replace')}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, max(peaks))


def percentile(values, percent):
    return sorted(values)[len(values) * percent // 100]
