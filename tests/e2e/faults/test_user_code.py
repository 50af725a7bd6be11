"""However badly the user's code ends a call, that costs its case alone."""

import asyncio
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from support import case, data_of, recorded

import evalkit
from evalkit.systems import isolated

pytestmark = pytest.mark.usefixtures("project")


def errors(candidate, names):
    """Each case's type of error, with the cases called in this order."""
    parameters = {"cases": list(map(case, names)), "baseline": recorded(dict.fromkeys(names, "P"))}
    run = evalkit.evaluate(parameters | {"candidate": candidate, "concurrency": 1, "confirm": False})
    outputs = (one.candidate[0].output for one in data_of(run).evidence.values())
    return {output.case_id: output.error and output.error.type for output in outputs}


def test_an_async_function_that_ignores_its_timeout():
    over = threading.Event()

    async def answer(request):
        while request.id == "stubborn" and not over.is_set():
            with suppress(BaseException):
                await asyncio.sleep(0.05)
        return "ok"

    found = errors({"python": answer, "timeout": 1}, ["stubborn", "next"])
    over.set()
    assert found == {"stubborn": "timeout", "next": None}


def test_an_async_function_whose_task_exits():
    async def leave():
        sys.exit(1)

    async def answer(request):
        return await asyncio.create_task(leave()) if request.id == "exits" else "ok"

    assert errors(answer, ["exits", "next"]) == {"exits": "exception", "next": None}


AGENT = """
import os, pathlib, signal, sys, threading, time
if pathlib.Path("hang").exists():
    pathlib.Path("hang").unlink()
    while True: print("loading" * 1000)
def answer(request):
    if request.id == "spoils": pathlib.Path("hang").touch()
    if request.id in ("killed", "spoils"): os.kill(os.getpid(), signal.SIGKILL)
    if request.id == "exits": sys.exit()
    if request.id == "dies later": threading.Timer(0.05, os._exit, [1]).start()
    while request.id == "chatters": print("x" * 65536, file=sys.stderr)
    return "ok" * (2**25 if request.id == "floods" else 1)
"""


def agent(**settings):
    Path("agent.py").write_text(AGENT)
    return {"python": "agent:answer", "isolate": True} | settings


def test_an_isolated_function_that_is_killed_or_floods():
    expected = {
        "killed": "exit",
        "exits": "exit",
        "floods": "reply_too_large",
        "chatters": "timeout",
        "a": None,
    }
    assert errors(agent(timeout=3), list(expected)) == expected


def test_a_worker_that_dies_between_calls_costs_no_case():
    assert errors(agent(rate_limit=0.5), ["first", "dies later", "a"]) == dict.fromkeys(
        ["first", "dies later", "a"]
    )


def test_an_import_that_hangs(monkeypatch):
    monkeypatch.setattr(isolated, "SECONDS_TO_IMPORT", 3)
    expected = {"spoils": "exit", "meets the hang": "timeout", "a": None}
    assert errors(agent(timeout=3), list(expected)) == expected
    Path("hang").touch()
    with pytest.raises(evalkit.InputError, match="not imported within 3 s"):
        errors(agent(timeout=3), ["a"])


def test_an_import_that_ends_the_process_is_named():
    Path("gone.py").write_text("import os, sys; print('no licence', file=sys.stderr); os._exit(1)")
    with pytest.raises(evalkit.InputError, match=r"ended while importing it: .*no licence"):
        errors({"python": "gone:answer", "isolate": True}, ["a"])


SCRIPT = """
read -r request
case $request in
  *chatters*) yes >&2 ;;
  *killed*) kill -9 $$ ;;
  *mute*) exec >&- 2>&-; sleep 600 ;;
  *forks*) sleep 600 & wait ;;
  *leaves*) sleep 600 & ;;
esac
echo '{"text": "ok"}'
"""


def test_a_command_that_is_killed_floods_its_log_or_leaves_children():
    Path("bot.sh").write_text(SCRIPT)
    expected = {"chatters": "timeout", "killed": "exit", "mute": "timeout", "forks": "timeout"}
    expected |= {"leaves": None, "a": None}
    assert errors({"command": "sh bot.sh", "timeout": 2}, list(expected)) == expected
