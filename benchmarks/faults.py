"""Puts releases through faults, fails if one does harm, and prints what was survived.

Usage: python benchmarks/faults.py [server | kill | ctrl-c | kernel | disk | rivals | memory | blame] ...
"""

import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

from fault_trial import BLAME, GATE, RUN, Release
from faulty_server import FaultyServer
from jupyter_client.manager import start_new_kernel

CASES = 60
STAGES = ("capture", "grading", "judging", "re-runs", "verdict", "page", "decide")


def clean_outcome(scratch: Path, server: FaultyServer, cases: int, concurrency: int = 4) -> Any:
    release = Release(Path(tempfile.mkdtemp(dir=scratch)), server, cases, concurrency)
    release.finish(release.start(*GATE))
    assert release.inspect() == 0
    outcome = release.outcome()
    assert outcome[0] == "block"
    return outcome


def faulty_calls(scratch: Path, cases: int = 3000) -> str:
    with FaultyServer() as sound, FaultyServer(fault_rate=0.2) as faulty:
        assert clean_outcome(scratch, faulty, cases, 64) == clean_outcome(scratch, sound, cases, 64)
    spoilt = f"{faulty.faults.total():,} of {faulty.calls:,} calls spoilt ({dict(faulty.faults)})"
    return f"{cases:,} cases, {spoilt}: the same results as a clean run of {sound.calls:,} calls"


def waiver(release: Release) -> tuple[str, ...]:
    """Accepts every gate that blocks."""
    verdict = release.folder.verdict()
    assert verdict
    gates = (f"--gate={gate.name}" for gate in verdict.reasons)
    return "decide", "stored", *gates, "--as=accepted", "--by=Reviewer", "--note=Seen"


def at_a_call(release: Release, stage: str, number: int, act: Callable[[], object]) -> None:
    """Has the server act when it gets that call of a stage."""
    calls = count(1)

    def on_call(model: str) -> None:
        later = "re-runs" if (release.folder.path / "preferences.json").exists() else None
        present = later or ("judging" if model == "judge" else "capture")
        if stage in (present, "blame") and next(calls) == number:
            act()

    release.server.on_call = on_call


def stopped_in(stage: str, release: Release, stop: int, draw: random.Random) -> "subprocess.Popen[str]":
    """Short stages are over before another process could aim at them, so there the command stops itself."""
    if stage == "recall":
        return release.start(*GATE, signal=stop, start="memory.json", steps=draw.randrange(1, 8))
    if stage == "grading":
        return release.start(*GATE, signal=stop, start="check", steps=draw.randrange(CASES // 2))
    if stage == "verdict":
        return release.start(*GATE, signal=stop, start=".results.parquet.", steps=draw.randrange(10))
    if stage == "page":
        moment = {"start": ".release.ipynb.", "steps": draw.randrange(6)}
        early = {"start": ".junit.xml.", "seconds": draw.uniform(0.01, 2)}
        return release.start(*RUN, signal=stop, **draw.choice([moment, early]))
    if stage == "decide":
        return release.start(*waiver(release), signal=stop, start="os.rename", steps=draw.randrange(24))
    process = release.start(*GATE)
    at_a_call(release, stage, draw.randint(1, CASES // 2), lambda: process.send_signal(stop))
    return process


def releases(scratch: Path, server: FaultyServer) -> Iterator[Release]:
    for number in count():
        yield Release(scratch / str(number), server, CASES)


def resumed(release: Release) -> Any:
    release.server.on_call = lambda model: None
    release.finish(release.start(*GATE))
    assert release.inspect() == 0
    return release.outcome()


def assert_decisions_count(release: Release) -> None:
    decided = any(release.folder.decisions)
    assert resumed(release)[0] == ("pass" if decided else "block")


def stops(scratch: Path, stop: signal.Signals, least: int, stages: tuple[str, ...] = STAGES) -> str:
    """Each release is stopped once in every stage, and resumed in the same folder."""
    draw, stopped, repaid = random.Random(stop), Counter[str](), []
    with FaultyServer() as server:
        clean = clean_outcome(scratch, server, CASES)
        for release in releases(scratch, server):
            for stage in stages:
                if stage == "decide":
                    assert resumed(release) == clean
                server.on_call = lambda model: None
                process = stopped_in(stage, release, stop, draw)
                said = release.finish(process)
                stopped[stage] += process.returncode == -stop or "interrupted" in said
                repaid.append(release.inspect())
                assert repaid[-1] <= release.most_lost
            assert_decisions_count(release)
            if stopped.total() >= least:
                break
    again = f"{sum(repaid)} calls paid for again, at most {max(repaid)} a stop"
    return f"{stopped.total()} × {stop.name} ({dict(stopped)}): nothing lost or stale; {again}"


def kernel_interrupts(scratch: Path, rounds: int = 3) -> str:
    draw, interrupts, most = random.Random(0), 0, 0
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    with FaultyServer() as server:
        try:
            clean = clean_outcome(scratch, server, CASES)
            for _, release in zip(range(rounds), releases(scratch, server), strict=False):
                cell = f"%cd {release.project}\nimport evalkit; evalkit.evaluate('release.yaml', 'stored')"
                for stage in ("capture", "judging", "re-runs", "none"):
                    at_a_call(release, stage, draw.randint(1, CASES // 4), manager.interrupt_kernel)
                    reply = client.execute_interactive(cell, output_hook=lambda _: None)["content"]
                    assert reply.get("ename") == (None if stage == "none" else "KeyboardInterrupt"), reply
                    interrupts += stage != "none"
                    most = max(most, release.inspect())
                assert most <= release.most_lost
                assert release.outcome() == clean
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
    return f"{interrupts} kernel interrupts, resumed in that kernel: at most {most} calls paid for again"


def full_disks(scratch: Path, rounds: int = 4) -> str:
    """A limit on the size of files stands for the full disk."""
    draw, failed, most = random.Random(0), Counter[str](), 0

    def fill(release: Release, arguments: tuple[str, ...], largest: int) -> int:
        process = release.start(*arguments, largest_file=largest)
        said = release.finish(process)
        if process.returncode == 2:
            assert "File too large" in said, said
            failed[Path(said.split(": ")[1]).name] += 1
        return release.inspect()

    with FaultyServer() as server:
        clean = clean_outcome(scratch, server, CASES)
        for _, release in zip(range(rounds), releases(scratch, server), strict=False):
            for low, high in ((100, 5000), (10_000, 20_000), (25_000, 45_000)):
                most = max(most, fill(release, GATE, draw.randint(low, high)))
            assert most <= release.most_lost
            fill(release, RUN, 2**20)
            assert resumed(release) == clean
            fill(release, waiver(release), draw.randint(1, 200))
            assert resumed(release) == clean
            fill(release, waiver(release), 2000)
            assert any(release.folder.decisions)
            assert_decisions_count(release)
    return f"{failed.total()} full disks ({dict(failed)}): nothing lost; at most {most} calls paid for again"


def rivals(scratch: Path, rounds: int = 5, commands: int = 3) -> str:
    refused = 0
    with FaultyServer() as server:
        clean = clean_outcome(scratch, server, CASES)
        for _, release in zip(range(rounds), releases(scratch, server), strict=False):
            gates = [release.start(*GATE) for _ in range(commands)]
            refused += sum("in use by another" in release.finish(process) for process in gates)
            assert (release.inspect(), release.outcome()) == (0, clean)
            signed = "--as=read", "--by=Reviewer", "--note=Seen"
            decisions = [release.start("decide", "stored", f"--case={n}", *signed) for n in range(commands)]
            assert not any(map(release.finish, decisions))
            assert (release.inspect(), len(list(release.folder.decisions))) == (0, commands)
    each = f"{commands} gates at once, then {commands} decisions at once"
    return f"{rounds} × {each}: {refused} gates refused, no call made twice, every decision kept"


def memory(scratch: Path, rounds: int = 3) -> str:
    """Kills a gate while it copies in the baseline's earlier trials, and in each stage after that."""
    draw, kills, most = random.Random(0), 0, 0
    with FaultyServer() as server:
        clean, *others = islice(releases(scratch, server), rounds + 1)
        clean.add_earlier_run()
        expected, remembered = resumed(clean), remembered_trials(clean)
        assert remembered
        for release in others:
            release.add_earlier_run()
            for stage in ("recall", "capture", "judging", "re-runs", "verdict"):
                server.on_call = lambda model: None
                release.finish(process := stopped_in(stage, release, signal.SIGKILL, draw))
                kills += process.returncode == -signal.SIGKILL
                most = max(most, release.inspect())
            assert most <= release.most_lost
            assert (resumed(release), remembered_trials(release)) == (expected, remembered)
    return f"{kills} kills with {remembered} trials remembered: the same results; at most {most} calls lost"


def remembered_trials(release: Release) -> int:
    return sum(bool(trial.remembered_from) for trial in release.folder.trials)


def blame(scratch: Path, rounds: int = 3, kills_each: int = 3) -> str:
    """Kills blame at random calls, and then lets it finish on a server that spoils its replies."""
    draw, kills, most, found = random.Random(0), 0, 0, []
    for number in range(rounds + 1):
        with FaultyServer() as server:
            release = Release(scratch / str(number), server, CASES)
            gated = resumed(release)
            # The first release is the clean one.
            for _ in range(kills_each if number else 0):
                process = release.start(*BLAME)
                at_a_call(release, "blame", draw.randint(1, 12), process.kill)
                release.finish(process)
                kills += process.returncode == -signal.SIGKILL
                most = max(most, release.inspect())
            server.on_call, server.fault_rate = lambda model: None, 0.2 if number else 0
            release.finish(release.start(*BLAME))
            assert (release.inspect(), release.outcome()) == (0, gated)
            assert most <= release.most_lost
            found.append(release.culprits())
    assert [changes for changes, _ in found[0]] == [["model"]]
    assert all(culprits == found[0] for culprits in found)
    return f"{kills} kills, then spoilt calls: the same culprit and verdict; at most {most} calls lost"


SCENARIOS: dict[str, Callable[[Path], str]] = {
    "server": faulty_calls,
    "kill": lambda scratch: stops(scratch, signal.SIGKILL, 50),
    "ctrl-c": lambda scratch: stops(scratch, signal.SIGINT, 20),
    "kernel": kernel_interrupts,
    "disk": full_disks,
    "rivals": rivals,
    "memory": memory,
    "blame": blame,
}

if __name__ == "__main__":
    # A background job ignores Ctrl-C, and the commands that it starts would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in sys.argv[1:] or SCENARIOS:
        with tempfile.TemporaryDirectory(prefix="evalkit-faults-") as folder:
            print(f"{name}: {SCENARIOS[name](Path(folder))}", flush=True)
