"""The processor and the code that a result was measured with."""

import re
import subprocess
from pathlib import Path

from tfrl.runtime import has_fast_bfloat16


def processor() -> str:
    text = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", text)
    words = re.sub(r"\((R|TM)\)|Processor|@", "", name[1] if name else "unknown").split()
    features = ["AVX-512"] * ("avx512f" in text) + ["bfloat16"] * has_fast_bfloat16()
    return " ".join(words) + (f" with {' and '.join(features)}" if features else "")


def commit() -> str:
    """The last that changed the library. Empty outside a clone."""
    command = ["git", "log", "-1", "--format=%h", "--", "../tfrl"]
    try:
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip()
    except OSError, subprocess.CalledProcessError:
        return ""
