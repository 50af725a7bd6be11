"""Images and PDFs that a case names by path."""

import base64
import os
import re
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionUserMessageParam
from pydantic import TypeAdapter
from support import case, commit_all, write_parameters

import evalkit

PNG, PDF = b"\x89PNG\r\n\x1a\n" + b"pixels" * 9, b"%PDF-1.7 pages"


@pytest.fixture
def files(project):
    Path("scan.png").write_bytes(PNG)
    Path("terms.pdf").write_bytes(PDF)


def data(media_type, content):
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


IMAGE = {"type": "image_url", "image_url": {"url": data("image/png", PNG)}}
DOCUMENT = {"type": "file", "file": {"filename": "terms.pdf", "file_data": data("application/pdf", PDF)}}


def test_they_follow_the_prompt_as_content_parts_and_are_not_copied_into_the_run(files, server):
    Path("cases.csv").write_text("question,attachments\nTotal?,scan.png; terms.pdf\n")
    tried = evalkit.try_cases(cases="cases.csv", candidate=server.side("m", prompt="Read it. {{question}}"))
    [message] = server.requests[0]["body"]["messages"]
    assert message["content"] == [{"type": "text", "text": "Read it. Total?"}, IMAGE, DOCUMENT]
    assert not any(b"base64" in file.read_bytes() for file in tried.path.iterdir())


@pytest.mark.slow
def test_the_parts_are_those_of_openais_own_types():
    message = {"role": "user", "content": [IMAGE, DOCUMENT]}
    adapter = TypeAdapter(ChatCompletionUserMessageParam)
    assert list(adapter.validate_python(message)["content"]) == [IMAGE, DOCUMENT]


def test_a_fixed_prompt_serves_cases_that_are_only_a_file(files):
    def answer(request):
        return f"{request.question} {request.messages[-1]['content'][1]['type']}"

    cases = [{"attachments": name} for name in ("scan.png", "terms.pdf")]
    tried = evalkit.try_cases(cases=cases, candidate={"python": answer, "prompt": "Describe:"})
    assert list(tried.outputs["text"]) == ["Describe: image_url", "Describe: file"]


def test_in_a_conversation_they_stay_with_the_first_turn(files, server):
    cases = [{"script": ["Total?", "Sure?"], "attachments": ["scan.png"]}]
    evalkit.try_cases(cases=cases, candidate=server.side("m"))
    first, _, second = server.requests[1]["body"]["messages"]
    assert (first["content"][1:], second["content"]) == ([IMAGE], "Sure?")


def test_other_content_under_the_same_name_is_another_input(files, server):
    given = {"cases": [case("a", attachments=["scan.png"])], "candidate": server.side("new")}
    evalkit.evaluate(**given, baseline=server.side("old"), out="outputs/first")
    Path("scan.png").write_bytes(PNG + b"!")
    with pytest.raises(evalkit.InputError, match="another input for a"):
        evalkit.evaluate(**given, baseline=server.side("old"), out="outputs/first", reuse=True)
    with pytest.raises(evalkit.InputError, match="input: differs"):
        evalkit.evaluate(**given, baseline={"recorded": "outputs/first", "side": "baseline"})


def test_a_file_that_changes_during_a_run_is_an_error_and_is_not_sent(files):
    def answer(request):
        Path("scan.png").write_bytes(PNG + b"!")
        return "ok"

    cases = [case(name, attachments=["scan.png"]) for name in "ab"]
    errors = evalkit.try_cases(cases=cases, candidate=answer, concurrency=1).outputs["error"]
    assert list(errors.fillna("")) == ["", "attachment: scan.png has changed since the run began"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["../outside.png"], "leads outside the project folder"),
        (["{outside}"], "leads outside the project folder"),
        (["link.png"], "leads outside the project folder"),
        (["settings.png"], "is not a PNG, JPEG, GIF, WebP or PDF file"),
        (["absent.png"], "there is no file absent.png"),
        (["parameters"], "there is no file parameters"),
        (["nul\0.png"], "cannot read"),
        (["large.png"], "large.png is over the limit of 20 MiB"),
        (["half.png", "half.png"], "their total size is over the limit"),
    ],
)
def test_any_other_file_is_refused_before_any_call(tmp_path, monkeypatch, server, names, message):
    (tmp_path / "project/parameters").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    (outside := tmp_path / "outside.png").write_bytes(PNG)
    Path("link.png").symlink_to(outside)
    Path("settings.png").write_text("REGION=eu")
    for name, megabytes in (("large.png", 21), ("half.png", 11)):
        Path(name).write_bytes(PNG)
        os.truncate(name, megabytes << 20)
    cases = [case("a", attachments=[name.format(outside=outside) for name in names])]
    with pytest.raises(evalkit.InputError, match=f"row 1: attachments: .*{re.escape(message)}"):
        evalkit.evaluate(cases=cases, baseline=server.side("old"), candidate=server.side("new"))
    assert server.requests == []


def test_a_service_that_would_not_get_them_is_refused(files, server):
    service = {"http": {"url": server.url, "request": {"q": "{{question}}"}}}
    with pytest.raises(evalkit.InputError, match="attachments: would not reach"):
        evalkit.try_cases(cases=[case("a", attachments=["scan.png"])], candidate=service)


def test_a_function_that_takes_only_the_question_is_told_so(files):
    tried = evalkit.try_cases(cases=[case("a", attachments=["scan.png"])], candidate=lambda question: "ok")
    assert "would not get this case's files" in tried.outputs["error"][0]


@pytest.mark.slow
def test_trusted_gates_notice_a_replaced_file_and_accept_one_that_git_ignores(files, server):
    Path(".gitignore").write_text("outputs\nterms.pdf\n")
    cases = [case("a", attachments=["scan.png", "terms.pdf"])]
    parameters = write_parameters(cases=cases, baseline=server.side("old"), candidate=server.side("new"))
    commit_all()
    assert evalkit.evaluate(parameters, gates_from="main").manifest.policy.weakened == []
    Path("scan.png").write_bytes(PNG + b"!")
    run = evalkit.evaluate(parameters, gates_from="main")
    assert run.verdict.status == "review" and "input" in run.manifest.policy.weakened[0]
