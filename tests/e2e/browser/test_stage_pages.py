"""Every page of a release shows where the release stands."""

import re
from pathlib import Path

from playwright.sync_api import expect
from support import case, command, recorded, write_lines, write_parameters
from traffic import first, log, sides

import evalkit


def test_every_page_follows_a_block_an_invalid_canary_and_a_rollback(project, page):
    def run(*arguments):
        done = command(*arguments)
        assert "internal error" not in done.stderr
        return done.returncode

    def shows(folder, status, headline, stages):
        page.goto(Path(folder, "report.html").resolve().as_uri())
        expect(page.locator("nav .status")).to_have_text(status)
        expect(page.locator(".ek-banner header")).to_contain_text(headline)
        expect(page.locator(".ek-stages .ek-pill")).to_have_text(stages)
        if status != "PASS":
            expect(page.locator("main")).not_to_contain_text(
                re.compile("Promote the|may ship|Ship the|Send all")
            )

    answers = {side: recorded({"a": "P"}) for side in ("baseline", "candidate")}
    evalkit.evaluate({"cases": [case("a", "high")], **answers}, "release")
    evalkit.shadow(sides(log(), log(), release="release", shadow={"sample": 3}), "shadow")
    logs = write_lines("production.jsonl", log(3000)), write_lines("canary.jsonl", log(3000))
    look = ["canary", write_parameters("canary.yaml", **sides(*logs, release="release")), "--out"]
    assert run(*look, "good") == 0
    shows("good", "PASS", "Promote the canary", ["pass", "pass", "pass"])

    ruling = ["decide", "release", "--case", "a", "--by", "a reviewer", "--note", "read again", "--as"]
    assert run(*ruling, "regression") == 1
    for folder in ("shadow", "good"):
        shows(folder, "REVIEW", "its offline gate blocks it", ["block", "review", "review"])
    evalkit.load_run("release").decide({"case_id": "a", "decision": "withdrawn", "by": "a", "note": "b"})

    Path("canary.jsonl").unlink()
    assert run(*look, "good") == 2
    for folder in ("release", "shadow"):
        shows(folder, "REVIEW", "its canary is invalid", ["pass", "pass", "invalid"])

    write_lines("canary.jsonl", log(3000, first(600, {"error": "timeout"})))
    evalkit.canary("canary.yaml", "bad")
    write_lines("canary.jsonl", log(3000))
    assert run(*look, "good") == 1
    for folder in ("release", "shadow", "good"):
        shows(folder, "BLOCK", "its canary was rolled back", ["pass", "pass", "block"])
    assert run("promote", "release") == 2
    assert page.errors == []
