"""What looks like a credential is hidden, and ordinary text is not."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_keys import HEX, OPENAI, PASSWORD, PLAIN, VENDORS, noise
from support import case

import evalkit
from evalkit.util.secrets import Secrets
from evalkit.util.secrets.marks import fill_marks, hide_keys, keys_in

BLOCK = (
    "-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n" + noise(64) + "\nAb==\n-----END RSA PRIVATE" + " KEY-----"
)
IN_CONTEXT = [
    *((text, PLAIN) for text in (
        "403 for url: https://api.example.com/v1/models?alt=json&key={}",
        "GET /v1?api_key={}&q=1", "https://b.example/x?X-Amz-Signature={}", "next=%2Fv1%3Fkey%3D{}",
        "Authorization: Bearer {}", "{{'Authorization': 'Basic {}=='}}", "[(b'x-api-key', b'{}')]",
        '{{"x-goog-api-key": "{}"}}', "Client(api_key='{}', timeout=3)", "Cookie: theme=dark; sid={}",
        "Incorrect API key provided: {}.", "export MISTRAL_KEY={}", "run --api-key {}", "token={}",
        "Command '['curl', '-u', 'svc:{}', 'x']' failed", "curl --user svc:{} x", "get(auth=('svc', '{}'))",
        '{{"auth":["svc","{}"]}}',
        "https://{}@git.example.com/a.git", "os.environ['SOME_API_KEY'] = '{}'", "params={{'key': '{}'}}",
        "https://hooks.slack.com/services/T01/B02/{}", "Endpoint=x;AccountKey={};",
        "**API key:** `{}`", BLOCK,
    )),
    ("https://maps.example.com/?key={}", HEX),
    ("api-key: {}", HEX),
    ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
    ("aws_secret_access_key = {}", "/" + noise(39)),
    ("postgres://app:{}@db:5432/shop", PASSWORD),
    ("redis://:{}@cache", "p@" + "ssw0rd"),
    ("amqp://app:{}@queue", "sword" + "fish"),
    ("host=db password={} user=app", PASSWORD),
    ('{{"password": "{}"}}', "hunter" + "22"),
    ("Login(password='{}')", "correct" + "horse"),
]  # fmt: skip
ORDINARY = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256:" + noise(64, "0123456789abcdef"),
    "id 123e4567-e89b-12d3-a456-426614174000, order ORD-2024-000123456789, chatcmpl-" + noise(29),
    "https://shop.example/list?sort_key=name&key=price&page_token=" + PLAIN,
    "risk-assessment-2024-quarterly-review, task-" + HEX + ", sk-learn-is-a-library-for-models",
    "sk-..., sk-" + "x" * 40 + ", api_key='YOUR_API_KEY', Authorization: Bearer <token>, ?key=${MAPS_KEY}",
    'api_key = os.environ["OPENAI_API_KEY"]; api_key=settings.openai_api_key; token = get_token2(user)',
    "Authorization: Bearer $TOKEN, api_key: your-api-key-here, password = form.password1",
    "postgres://user:password@localhost:5432/db ssh://git@example.com:22/a http://a.example:80/@kim",
    "Your password is incorrect. Password: required. The secret: patience. Reset your password 24/7.",
    '{"reset-password":"3fa9c1d2e4b5a697","key":"3fa9c1d2e4b5a697","inputTokens":123456789,"api_key":12345678}',
    "reset-password: http_500; forgot-password: ValueError; api_key_env: OPENAI_API_KEY",
    "Idempotency-Key: 123e4567-e89b-12d3-a456-426614174000, cache_key=" + HEX,
    "Cookie: theme=dark; lang=en-GB. A cookie: flour, butter. Bearer authentication is used.",
    "client = OpenAI(api_key='lm-studio'); private_key=/etc/keys/server2024x.pem; PWD=/tmp/tmpa1b2c3d4",
    "-----BEGIN PRIVATE" + " KEY-----\n...\n-----END PRIVATE" + " KEY-----",
    "pk" + "_live_" + noise(24) + " hf_hub_download_with_many_more_words authorization 2024ABC12345678901",
    "Password: 8-character minimum. Password: 12+ characters. The API key is case-sensitive.",
]


@pytest.mark.parametrize(("text", "key"), [*IN_CONTEXT, *(("Use\n{} now.", key) for key in VENDORS)])
def test_a_credential_is_hidden_in_text_and_in_json_within_json(text, key):
    text = text.format(key)
    hidden = hide_keys(text)
    assert key[-6:] not in hidden and hide_keys(hidden) == hidden
    assert json.loads(hide_keys(json.dumps(text))) == hidden
    assert json.loads(json.loads(hide_keys(json.dumps(json.dumps(text))))) == hidden
    assert fill_marks(hidden, keys_in(text)) == text


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert hide_keys(text) == text


PIECES = st.sampled_from(
    [
        OPENAI,
        PLAIN,
        PASSWORD,
        "password",
        "api_key",
        "Cookie: a=",
        "://u:",
        "@h",
        "?key=",
        BLOCK,
        *"\"'\\\n :=,é",
    ]
)
TEXTS = st.lists(PIECES, max_size=8).map("".join)


@given(st.lists(st.dictionaries(TEXTS, TEXTS | st.integers(10**20) | st.lists(TEXTS), max_size=1)))
def test_json_keeps_its_structure(value):
    hidden = json.loads(hide_keys(json.dumps(value, ensure_ascii=False, separators=(",", ":"))))
    assert [list(map(type, row.values())) for row in hidden] == [
        list(map(type, row.values())) for row in value
    ]


def test_a_made_up_key_has_the_shape_of_the_hidden_one():
    filled = fill_marks(hide_keys(f"{OPENAI} api_key={HEX}"), {})
    assert re.fullmatch(r"sk-proj-[A-Za-z\d]{48} api_key=[a-f\d]{32}", filled) and HEX not in filled


def test_only_the_secrets_of_an_env_file_are_known(project):
    Path(".env").write_bytes(
        f"\ufeffexport MAPS='{PLAIN}'\r\nDB_PASS={PASSWORD} # staging\r\nMODEL=gpt-4o-mini-2024-07-18\r\n"
        f'ASSISTANT_ID=asst_{HEX}\r\nOPENAI_API_KEY=your-api-key-here\r\nSIGNING_SECRET="a/b+{noise(9)}"'.encode()
    )
    Path(".env.example").write_text(f"SOME_API_KEY={noise(21)}")
    hide = Secrets().hide_known
    assert hide(f"{PLAIN} {PASSWORD} a%2Fb%2B{noise(9)}") == (
        "[secret hidden: MAPS] [secret hidden: DB_PASS] [secret hidden: SIGNING_SECRET]"
    )
    ordinary = f"gpt-4o-mini-2024-07-18 asst_{HEX} your-api-key-here {noise(21)}"
    assert hide(ordinary) == ordinary


def test_a_random_value_under_env_is_refused_unless_its_name_says_what_it_is(project):
    def gate(name):
        side = {"command": ["echo", '{"text": "ok"}'], "env": {name: PLAIN}}
        return evalkit.evaluate({"cases": [case("a")], "baseline": lambda request: "ok", "candidate": side})

    with pytest.raises(evalkit.InputError, match="AZURE_OPENAI: holds a secret"):
        gate("AZURE_OPENAI")
    assert gate("DEPLOYMENT_ID").verdict.status == "pass"


def test_a_prefix_that_turns_up_by_chance_in_an_image_or_compressed_data_is_left_alone():
    data = f"{noise(300)}/AI" + f"za{noise(35)}+{noise(50)}"
    assert hide_keys(data) == data
    assert hide_keys(data[280:]) != data[280:]
