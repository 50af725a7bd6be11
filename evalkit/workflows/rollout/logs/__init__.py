"""Traffic logs: read once for a few facts about each request, and again for the texts of chosen ones.

`recorded` names a file, a folder, a pattern such as `logs/shadow-*.gz`, or a list of those. Files are UTF-8
JSON Lines, plain or gzipped. The two sides may differ in format.

- Output records have the request id as `caseId`, and the request as `input`, written as in a case. The answer
  may also be under `output`, `answer`, `completion` or `content`.
- Logs of OpenAI's chat or Responses API have `request` and `response` bodies, on one line or on two. The id
  is `request_id`, `custom_id`, the header `x-request-id`, or else `id`. `error`, `status_code`, `latency_ms`,
  `timestamp`, `cost` and `contexts` are read too.
- OpenTelemetry spans may be in OTLP's JSON or from Tempo. The id is the attribute that `id_attribute` names;
  by default `request.id` or `http.request.header.x-request-id`, or else the trace id.

In every format:

- Of several records with one id, the worst outcome and the longest latency count, so a retry hides no
  failure.
- A traced request lasts from its first span's start to its last span's end, its server span included. It
  fails if its server span does.
- A request that is logged without its response is the error `no_response`.
- An error that is only a message is typed by its code (`E7042`), its exception's name, its status, or its
  first four words.
- A torn last line, or a gzip that stops short, is counted and reported.
"""

from evalkit.workflows.rollout.logs.facts import Ending, Exchange
from evalkit.workflows.rollout.logs.log import Log
from evalkit.workflows.rollout.logs.reading import find, read_exchanges, read_log, read_side

__all__ = ["Ending", "Exchange", "Log", "find", "read_exchanges", "read_log", "read_side"]
