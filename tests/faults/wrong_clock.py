"""Lets the suite set the time of day of one process. Python's readings follow it, and those of C libraries do not."""

import mmap
import os
import struct
import time

VARIABLE = "FAULTS_CLOCK_FILE"
_NANOSECONDS = struct.Struct("q")


def set_clock(path, seconds_ahead):
    with path.open("r+b" if path.exists() else "wb") as file:
        file.write(_NANOSECONDS.pack(round(seconds_ahead * 1e9)))


def follow_clock_file():
    with open(os.environ[VARIABLE], "rb") as file:  # noqa: PTH123
        ahead, right_time = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), time.time_ns
    time.time_ns = lambda: right_time() + _NANOSECONDS.unpack(ahead)[0]
    time.time = lambda: time.time_ns() / 1e9
