"""The evalkit command, with a fault planned for it.

Usage: python benchmarks/doomed.py PLAN ARGUMENTS...

PLAN is JSON. `largest_file` stands for a full disk. Otherwise the process sends itself `signal` at the
`steps`-th file operation or check from the first that mentions `start`, or `seconds` after that one.
"""

import json
import os
import resource
import sys
import threading
from typing import Any

from evalkit.cli import main

EVENTS = ("os.rename", "os.remove", "open", "check")


def doom(signal: int, start: str, steps: int = 0, seconds: float = 0) -> None:
    taken = -1

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal taken
        step = f"{event} {arguments}" if event in EVENTS else ""
        if (event == "check" or "/stored/" in step) and (taken >= 0 or start in step):
            taken += 1
            if taken == steps and seconds:
                timer = threading.Timer(seconds, os.kill, (os.getpid(), signal))
                timer.daemon = True
                timer.start()
            elif taken == steps:
                os.kill(os.getpid(), signal)

    sys.addaudithook(watch)


if __name__ == "__main__":
    plan = json.loads(sys.argv[1])
    if "largest_file" in plan:
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (plan["largest_file"],) * 2)
    elif plan:
        doom(**plan)
    sys.exit(main(sys.argv[2:]))
