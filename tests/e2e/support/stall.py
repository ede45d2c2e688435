"""Holding a server that a test has started still: all of it, or one of its loops."""

import ctypes
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.weir import wait_for

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000  # __WALL
libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def ptrace(request, thread):
    if libc.ptrace(request, int(thread.name), None, None) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def system_call(thread):
    return (thread / "syscall").read_text().split()[0]


def stop_in_poll(thread):
    """There a loop holds no lock, so the other threads can go on."""
    polling = system_call(thread)
    if (
        "poll" not in (thread / "wchan").read_text()
        or not polling.isdigit()
        or system_call(thread) != polling
    ):
        return False
    ptrace(PTRACE_SEIZE, thread)
    ptrace(PTRACE_INTERRUPT, thread)
    os.waitpid(int(thread.name), WAIT_FOR_THREADS)
    if system_call(thread) == polling:
        return True
    ptrace(PTRACE_DETACH, thread)
    return False


@contextmanager
def second_loop_stalled(server):
    """Meanwhile every other connection goes unanswered, but the first loop serves the admin's socket."""
    pid = str(server.process.pid)
    others = [each for each in Path("/proc", pid, "task").iterdir() if each.name != pid]
    try:
        thread = wait_for(lambda: next(filter(stop_in_poll, others), None))
    except PermissionError:
        pytest.skip("this system does not let a process trace its child")
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread)
