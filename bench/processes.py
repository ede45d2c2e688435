"""Servers pinned to a core, and the kernel's account of what they use."""

import ctypes
import os
import resource
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# First and last, so that they are not two threads of one core wherever there is a choice.
CONTENDER_CORE = max(os.sched_getaffinity(0))
LOAD_CORE = min(os.sched_getaffinity(0))
DESCRIPTORS = 18_000
PATIENCE_S = 15

libc = ctypes.CDLL(None)


class BenchError(Exception):
    """The run is void."""


def explain(error: Exception) -> str:
    return "\n".join([f"bench: {error}", *getattr(error, "__notes__", [])])


def allow_descriptors() -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if ceiling < DESCRIPTORS:
        raise BenchError(f"{DESCRIPTORS} descriptors are needed, and `ulimit -Hn` is {ceiling}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (ceiling, ceiling))


def prepare_machine() -> None:
    """Sets the core and the descriptor limit that children inherit."""
    if CONTENDER_CORE == LOAD_CORE:
        raise BenchError("two cores are needed")
    allow_descriptors()
    os.sched_setaffinity(0, {LOAD_CORE})


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cpu_ns(pid: int) -> int:
    """User and system time of all of a process's threads, those that have ended too."""
    clock = ctypes.c_int()
    if libc.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise BenchError(f"process {pid} is gone")
    return time.clock_gettime_ns(clock.value)


def resident_kib(pid: int) -> int:
    # Unlike the counters in `status`, smaps_rollup is exact.
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Rss:")[2].split()[0])


@dataclass(frozen=True)
class Server:
    """A process and its descendants, which share its process group."""

    process: subprocess.Popen[bytes]
    port: int

    def pids(self) -> Iterator[int]:
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            try:
                if os.getpgid(pid) == self.process.pid:
                    yield pid
            except ProcessLookupError:
                continue

    def cpu_ns(self) -> int:
        return sum(map(cpu_ns, self.pids()))

    def resident_kib(self) -> int:
        return sum(map(resident_kib, self.pids()))


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(PATIENCE_S)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise BenchError(f"{process.args!r} ignored SIGTERM") from None


@contextmanager
def serving(
    command: Sequence[object], port: int, core: int, log: Path, ready: Callable[[int], bool] = accepts
) -> Iterator[Server]:
    """Runs a server for the length of the block. An error in the block gains the end of the server's log."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        )
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not ready(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{command[0]} did not start")
            time.sleep(0.02)
        yield Server(process, port)
        if process.poll() is not None:
            raise BenchError(f"{command[0]} exited with status {process.returncode}")
    except BenchError as error:
        for line in log.read_text(errors="replace").splitlines()[-10:]:
            error.add_note(f"{log.name}: {line}")
        raise
    finally:
        stop(process)
