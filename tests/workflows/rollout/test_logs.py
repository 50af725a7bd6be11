import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sdk_replies import response
from support import completion, write_lines
from traffic import FORMATS, START, as_span, log, served

from evalkit import InputError
from evalkit.workflows.rollout.logs import find, read_exchanges, read_log

MIXED = [served(0), served(1, finish="length", latency=250), served(2, error="timeout"), served(3, text=" ")]


def facts(read):
    cut_off, blank = read.where(lambda ending: ending.cut_off), read.where(lambda ending: ending.blank)
    columns = (read.failed, cut_off, blank, read.latency_ms.round(), read.time.round())
    return [np.nan_to_num(column * 1.0, nan=-1).tolist() for column in columns]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", FORMATS)
def test_each_format_gives_the_same_facts_and_texts(project, form, packed):
    path = Path(write_lines("log", map(FORMATS[form], MIXED)))
    if packed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    read = read_log(path)
    times = [START + n for n in range(4)]
    assert facts(read) == [[0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1], [100, 250, 100, 100], times]
    failed, cut = read_exchanges(read, np.array([2, 1]))
    assert (failed.output.case_id, failed.output.error.type) == ("req-2", "timeout")
    assert (cut.output.text, cut.output.finish_reason, cut.vars) == ("fine", "length", {"user": "u1"})
    assert cut.messages == [{"role": "user", "content": "Question 1"}]


ODD_RECORDS = st.fixed_dictionaries(
    {},
    optional={
        "text": st.sampled_from(["fine", "", " ", None, {"a": 1}]),
        "error": st.sampled_from([None, "", "boom", 503, {"type": "timeout"}]),
        "finishReason": st.sampled_from(["stop", "LENGTH", "abort", None]),
        "latencyMs": st.sampled_from([5, 7.5, "9", None, -1, "slow"]),
        "time": st.sampled_from(
            ["2027-01-01T10:00:00Z", "2027-01-01 10:00:00", START, START * 1000, None, "x"]
        ),
    },
)


@given(st.lists(ODD_RECORDS, min_size=1, max_size=4))
def test_the_spelling_of_keys_changes_nothing(records):
    records = [{"caseId": f"r{number}"} | record for number, record in enumerate(records)]
    spelt = {
        "caseId": "case_id",
        "finishReason": "Finish reason",
        "latencyMs": "latency_ms",
        "error": "Error",
    }
    respelt = [{spelt.get(key, key): value for key, value in record.items()} for record in records]
    assert facts(read_log(records)) == facts(read_log(respelt))
    assert len(read_exchanges(read_log(records), np.arange(len(records)))) == len(records)


def test_a_long_log_is_read_whole_from_several_files(project):
    Path("logs").mkdir()
    records = log(3000, text="word " * 40)
    write_lines("logs/a.jsonl", records[:2000])
    Path("logs/b.jsonl").write_text(
        "\ufeff" + "".join(f"{json.dumps(record)}\r\n\r\n" for record in records[2000:])
    )
    for named in ("logs", "logs/*.jsonl", ["logs/a.jsonl", "logs/b.jsonl"]):
        read = read_log(named)
        found = [record.output.case_id for record in read_exchanges(read, np.array([0, 1999, 2000, 2999]))]
        assert (len(read), found) == (3000, ["req-0", "req-1999", "req-2000", "req-2999"])


def test_a_torn_end_is_told_from_damage_elsewhere(project):
    lines = [json.dumps(record) for record in log(5)]
    Path("log").write_text("\n".join([lines[0], lines[1][:30], *lines[2:4], lines[4][:30]]))
    read = read_log("log")
    assert (len(read), vars(read.damage)) == (3, {"torn": 1, "unreadable": 1, "first_place": "log:2"})


def test_a_gzip_that_is_still_being_written_gives_what_it_has(project):
    packed = gzip.compress(Path(write_lines("log", log(3000))).read_bytes())
    Path("log.gz").write_bytes(packed[: len(packed) // 2])
    read = read_log("log.gz")
    assert 1000 < len(read) < 2000
    assert (read.damage.torn, read.damage.unreadable) == (1, 0)
    assert read_exchanges(read, np.array([len(read) - 1]))[0].output.case_id == f"req-{len(read) - 1}"


def test_a_retry_hides_no_failure():
    read = read_log([served(1, error="timeout", latency=900), served(1), served(2), served(2, error="oom")])
    assert (read.failed.tolist(), read.latency_ms.tolist(), read.repeated) == ([True, True], [900, 100], 2)
    assert find(read, "req-1").output.error.type == "timeout"


def test_a_request_and_its_response_may_be_on_two_lines():
    asked = [{"custom_id": name, "body": {"messages": [{"role": "user", "content": name}]}} for name in "ab"]
    read = read_log([*asked, {"custom_id": "a", "response": {"status_code": 200, "body": completion()}}])
    assert read.error_types() == {"no_response": 1}
    assert (find(read, "a").messages[0]["content"], find(read, "a").output.text) == ("a", "ok")


def test_an_export_laid_out_over_many_lines(project):
    export = {"resourceSpans": [as_span(record)["resourceSpans"][0] for record in MIXED]}
    Path("log.json").write_text(json.dumps(export, indent=2))
    assert facts(read_log("log.json")) == facts(read_log(MIXED))


def test_real_replies_of_a_server(reference_data):
    def line(name):
        reply = (reference_data / f"other-tools/llama-cpp/{name}.json").read_text()
        return {"request_id": name, "status": int(name[-3:]), "response": reply}

    read = read_log(
        [line(n) for n in ("normal.http200", "length.http200", "tool_call.http200", "error_context.http400")]
    )
    assert facts(read)[:3] == [[0, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert find(read, "tool_call.http200").uses_tools


@pytest.mark.parametrize(
    "content",
    [
        b"id,text\n1,hello\n",
        b'{"level": "info"}\n',
        b'{"caseId": "a"}\r{"caseId": "b"}',
        b"\x1f\x8b nonsense here",
    ],
)
def test_what_is_no_log_is_refused(project, content):
    Path("log").write_bytes(content)
    with pytest.raises(InputError, match=r"log:1: this is no log|cannot read log"):
        read_log("log")


def test_a_log_of_the_responses_api_is_read():
    cut = response("", status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    failed = response(status="failed", error={"code": "server_error", "message": "Sorry."})
    asked = {"instructions": "Be brief.", "input": [{"role": "user", "content": [{"text": "Why?"}]}]}
    read = read_log(
        [
            {"request_id": "a", "request": asked, "response": response("So.", tool="refund")},
            {"request_id": "b", "request": asked | {"previous_response_id": "a"}, "response": cut},
            failed | {"id": "c"},
        ]
    )
    a, b, c = (find(read, name) for name in "abc")
    assert [message["content"] for message in a.messages] == ["Be brief.", "Why?"]
    assert (a.output.text, a.output.tool_calls[0].name, a.output.usage.input_tokens) == ("So.", "refund", 10)
    assert (b.output.finish, b.messages, c.output.error.type) == ("length", [], "server_error")
