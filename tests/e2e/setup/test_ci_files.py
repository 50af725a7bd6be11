"""A pull request's way through the starter's CI files. Jobs share nothing but what those files keep."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from ci_services import REVIEWER, GitHub, GitLab
from page_text import page_text
from support import case, command, commit_all, completion, git, verdict_in, write_lines, write_parameters

AWKWARD_NOTE = '--seen; it\'s "fine" } {"so": $HOME `id` $(id) für 5 $'
ADDRESS = "planted@example.invalid"
CASES = [case("shaky one", "high"), case("steady", "high"), case("extra", "low")]


@pytest.fixture(params=[GitHub, GitLab])
def service(request, project, server, tmp_path_factory):
    """A project on `main`, whose candidate fails one high-risk case once: a suspect."""
    command("init", "--ci", "github", "--ci", "gitlab")
    Path("prompt.md").write_text("old")
    sides = {"endpoint": server.url, "system_prompt_file": "prompt.md"}
    write_parameters(cases="parameters/cases.jsonl", baseline=sides | {"git": "main"}, candidate=sides)
    write_lines("parameters/cases.jsonl", CASES)
    commit_all()
    slips = iter(["wrong"])

    def reply(request):
        prompt, question = (message["content"] for message in request["body"]["messages"])
        return completion(next(slips, "ok") if prompt == "new" and "shaky" in question else "ok")

    server.reply = reply
    scratch = tmp_path_factory.mktemp("service")
    git("clone", "--bare", project, scratch / "origin")
    git("remote", "add", "origin", scratch / "origin")
    running = request.param(project, scratch / "origin", scratch)
    yield running
    running.close()


def push(branch, prompt=None, cases=None):
    """Commit a change on a branch off the local main, and return the commit."""
    git("switch", "--force-create", branch, "main")
    if prompt:
        Path("prompt.md").write_text(prompt)
    if cases:
        write_lines("parameters/cases.jsonl", cases)
    commit_all()
    git("push", "origin", branch)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()


def decisions_in(job):
    return [json.loads(line) for line in (job.published / "decisions.jsonl").read_text().splitlines()]


def test_only_decisions_turn_review_into_pass(service, server):
    commit = push("change", prompt="new", cases=CASES[:2])
    first = service.gate(commit)
    assert first.status == 3, first.log
    assert verdict_in(first.published)["movement"]["suspect"] == 1
    assert all((first.published / name).exists() for name in ("report.html", "summary.md", "junit.xml"))
    calls = len(server.requests)

    # Neither the baseline nor the cases of this run follow main, which moves on.
    push("main", prompt="newer", cases=[*CASES, case("added")])
    assert service.decide(commit=commit, case="no such case", note="Seen").status == 2
    on_gate = service.decide(commit=commit, gate="cases_kept", note="The case is obsolete")
    assert on_gate.status == 0, on_gate.log
    second = service.gate(commit)
    assert second.status == 3, second.log
    assert verdict_in(second.published)["movement"]["suspect"] == 1

    on_case = service.decide(commit=commit, case="shaky one", note=AWKWARD_NOTE)
    assert on_case.status == 0, on_case.log
    third = service.gate(commit)
    assert third.status == 0, third.log
    assert [(one["by"], one["commit"], one["note"]) for one in decisions_in(third)] == [
        (REVIEWER, commit, "The case is obsolete"),
        (REVIEWER, commit, AWKWARD_NOTE),
    ]
    assert service.renewals == 2
    assert len(server.requests) == calls


def test_drafts_pasted_on_one_line_are_signed_by_the_signed_in_user(service):
    commit = push("change", prompt="new")
    # A branch that main has left behind is gated with main's cases, and is not taken to have removed one.
    push("main", cases=[*CASES, case("added")])
    assert service.gate(commit).status == 3
    drafts = [
        json.dumps({"caseId": case_id, "decision": "accepted", "by": "someone else", "note": AWKWARD_NOTE})
        for case_id in ("shaky one", "added")
    ]
    decided = service.decide(commit=commit, drafts=" ".join(drafts))
    assert decided.status == 0, decided.log
    stale = json.dumps({"caseId": "added", "decision": "accepted", "by": "a", "note": "b", "seen": "0"})
    for again, said in ((" ".join(drafts), "applied before"), (stale, "conflicts with a newer decision")):
        repeated = service.decide(commit=commit, drafts=again)
        assert (repeated.status, said in repeated.log) == (0, True), repeated.log

    renewed = service.gate(commit)
    assert renewed.status == 0, renewed.log
    assert [(one["by"], one["note"]) for one in decisions_in(renewed)] == [(REVIEWER, AWKWARD_NOTE)] * 2


def push_redacted(server):
    """A change whose answers all hold an address, which the parameters redact."""
    with Path("parameters/release.yaml").open("a") as parameters:
        parameters.write("redact: {patterns: [email]}\n")
    push("main")
    plain = server.reply
    server.reply = lambda request: completion(
        f"{plain(request)['choices'][0]['message']['content']} {ADDRESS}"
    )
    return push("change", prompt="new")


def all_that_left(service, *jobs):
    uploads = [path for job in jobs if job.published for path in job.published.parent.rglob("*")]
    files = "".join(page_text(path) for path in uploads if path.is_file()).encode()
    return service.kept() + files + "".join(job.log for job in jobs).encode()


def test_a_redacted_run_is_kept_encrypted_and_takes_decisions(service, server):
    if not shutil.which("gpg"):
        pytest.skip("needs gpg on PATH")
    service.run_key = "a key with 'quotes' and $igns"
    commit = push_redacted(server)
    first = service.gate(commit)
    assert first.status == 3, first.log
    assert "ok [redacted]" in page_text(first.published / "report.html")
    calls = len(server.requests)

    decided = service.decide(commit=commit, case="shaky one", note=f"Checked with {ADDRESS}")
    assert decided.status == 0, decided.log
    second = service.gate(commit)
    assert second.status == 0, second.log
    assert b"main " in service.kept()
    assert ADDRESS.encode() not in all_that_left(service, first, decided, second)

    service.run_key = "another key"
    refused = service.gate(commit)
    assert refused.status != 0
    assert "not kept under this EVALKIT_RUN_KEY" in refused.log
    assert len(server.requests) == calls


def test_a_redacted_run_without_a_key_is_reported_and_not_kept(service, server):
    commit = push_redacted(server)
    first = service.gate(commit)
    assert first.status == 3, first.log
    assert "Set EVALKIT_RUN_KEY" in first.log
    assert verdict_in(first.published)["status"] == "review"
    calls = len(server.requests)

    later = [service.decide(commit=commit, case="shaky one", note="Seen"), service.gate(commit)]
    assert all(job.status != 0 and "not kept under this EVALKIT_RUN_KEY" in job.log for job in later)
    assert len(server.requests) == calls
    assert ADDRESS.encode() not in all_that_left(service, first, *later)


MANY_CASES = [case(f"c{n}", "low") for n in range(30)]


def remembered_by_main(service):
    job = service.remember(subprocess.check_output(["git", "rev-parse", "main"], text=True).strip())
    assert job.status == 0, job.log
    return b"".join(path.read_bytes() for path in service.memory.rglob("*") if path.is_file())


def test_a_pull_request_uses_what_main_remembered_and_adds_nothing_to_it(service, server):
    service.skip_pages()
    push("main", cases=MANY_CASES)
    remembered_by_main(service)
    kept = remembered_by_main(service)
    assert len(server.requests) == 30 + 10

    job = service.gate(push("change", prompt="new"))
    assert job.status == 0, job.log
    assert "Remembered 40 baseline trials" in (job.published / "summary.md").read_text()
    assert [path.read_bytes() for path in service.memory.rglob("run.tar*")] == [kept]


def test_a_redacted_memory_leaves_the_job_encrypted_or_not_at_all(service, server):
    service.skip_pages()
    push("main", cases=MANY_CASES)
    commit = push_redacted(server)
    assert (remembered_by_main(service), server.requests) == (b"", [])

    service.run_key = "a key"
    kept = remembered_by_main(service)
    job = service.gate(commit)
    assert "Remembered 30 baseline trials" in (job.published / "summary.md").read_text()
    assert ADDRESS.encode() not in kept + all_that_left(service, job)

    service.run_key = "another key"
    assert remembered_by_main(service) != kept


@pytest.mark.parametrize("service", [GitHub], indirect=True)
def test_a_merge_queue_gates_its_own_commit_unless_people_have_decided(service, server):
    service.skip_pages()
    head, merged = push("change", prompt="new"), push("queued", prompt="newer")
    assert service.gate(head).status == 3
    assert service.decide(commit=head, case="shaky one", note="Seen").status == 0
    assert service.gate(head).status == 0
    calls = len(server.requests)
    decided = service.queue(head, merged)
    assert (decided.status, len(server.requests)) == (0, calls), decided.log

    server.reply = lambda request: completion("wrong" if "newer" in str(request["body"]) else "ok")
    afresh = service.queue(push("other", prompt="other"), merged)
    assert afresh.status == 1, afresh.log


@pytest.mark.parametrize("service", [GitHub], indirect=True)
def test_dependabot_is_told_where_its_keys_go_and_can_run_again(service):
    service.skip_pages()
    parameters = Path("parameters/release.yaml")
    parameters.write_text(
        parameters.read_text().replace("  endpoint:", "  api_key_env: MODEL_KEY\n  endpoint:")
    )
    push("main")
    commit = push("change", prompt="other")
    job = service.gate(commit, actor="dependabot[bot]")
    assert (job.status, "Secrets and variables, Dependabot" in job.log) == (2, True), job.log
    service.environment["MODEL_KEY"] = "made-up-for-this-test"
    assert service.gate(commit, actor="dependabot[bot]").status == 0


def test_a_lost_run_is_not_replaced_by_a_fresh_one(service, server):
    commit = push("change", prompt="new")
    service.loses_uploads = True
    assert service.gate(commit).status == 3
    calls = len(server.requests)

    service.loses_uploads = False
    again = service.gate(commit)
    assert again.status != 0
    assert "was not kept" in again.log
    assert len(server.requests) == calls


def test_a_run_does_not_count_for_another_target(service):
    push("lax", cases=CASES[1:])
    commit = push("change", prompt="new", cases=CASES[1:])
    assert service.gate(commit, target="lax").status == 0

    again = service.gate(commit, target="main")
    assert again.status != 0
    assert "was gated against lax" in again.log


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("store_is_down", True, "ould not"),
        ("is_fork", True, "A fork's run"),
        ("source", "", "variable EVALKIT_SOURCE"),
        ("source", "evalkit", "variable EVALKIT_SOURCE"),
    ],
)
def test_the_job_fails_before_any_call(service, server, setting, value, message):
    setattr(service, setting, value)
    job = service.gate(push("change", prompt="new"))
    assert job.status != 0
    assert message in job.log
    assert not server.requests
