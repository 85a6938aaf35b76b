"""How much memory this process holds, by Linux's own count.

The peak from getrusage would start from that of the parent process.
"""

import re
from pathlib import Path


def peak_mb():
    return _status_mb("VmHWM")


def resident_mb():
    return _status_mb("VmRSS")


def _status_mb(key):
    kibibytes = re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kibibytes) * 1024 / 1e6
