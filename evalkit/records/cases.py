"""A case: an input for the system, and what is expected of the answer."""

from collections.abc import Mapping
from functools import lru_cache
from inspect import Parameter, Signature, signature
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, StructMeta, field
from msgspec.structs import replace

from evalkit.records.validation import (
    Amount,
    Count,
    FieldError,
    Finite,
    Record,
    fields_of,
    normalize_key,
    validate,
)
from evalkit.util.errors import InputError
from evalkit.util.wording import quoted

Risk = Literal["low", "medium", "high"]
RISKS: tuple[Risk, ...] = ("high", "medium", "low")
# A phrase, or alternatives of which one must be there.
Fact = str | list[str]
Messages = list[dict[str, Any]]
# Each turn sends all the earlier ones again, so the tokens grow with the square of this.
MOST_TURNS = 200


class Check(Record, rename="camel"):
    """One test of an answer.

    Args:
        type: Such as `contains`, `regex` or `python`.
        value: What to look for, or the function.
        name: What reports call it.
        weight: Its share under the case's `threshold`. At 0, the check is shown and counts for nothing.
        extract: Check this pattern's last match, or its first group, in place of the whole text.
        path: Check the value at this JMESPath in the answer's JSON, such as `items[0].sku`.
        ignore_case: Whether to ignore letter case, in the value and in `extract`.
        threshold: The limit for `levenshtein`, `latency` and `cost`, or the score that a `python` check
            needs.
        tolerance: How far a `number` or a `json-field` may be from `value`; by default 0.

    Example:
        >>> checks = [evalkit.Check("contains", "days")]
        >>> evalkit.evaluate(cases=cases[:1], baseline=old, candidate=new, checks=checks).verdict.status
        'block'
    """

    type: str
    value: Any = UNSET
    name: str | None = None
    weight: Amount = 1.0
    extract: str | None = None
    path: str | None = None
    ignore_case: bool = False
    threshold: Finite | None = None
    tolerance: Amount | None = None

    @classmethod
    def expand(cls, raw: Any) -> Any:
        if callable(raw):
            return {"type": "python", "value": raw}
        return {"type": raw} if isinstance(raw, str) else raw


class ExpectedCall(Record):
    """A call that an answer must make.

    Args:
        name: The tool's name.
        input: Arguments that the call must include.
    """

    name: str
    input: dict[str, Any] = field(default_factory=dict)


class BackedClaim(Record):
    """A claim that is true only if a tool was called.

    Args:
        claim: The phrase, such as "has been refunded".
        tool: The tool's name.
    """

    claim: str
    tool: str


class Expectations(Record, rename="camel"):
    """What an answer must meet.

    Args:
        required_facts: Phrases that the answer must state. A list within the list holds alternatives.
        forbidden_claims: Phrases that the answer must not mention.
        must_refuse: Whether the answer must refuse (`true`), or must not (`false`).
        required_tool_names: Tools that must be called. A name that is listed twice needs two calls.
        allowed_tool_names: The only tools that may be called, apart from the required ones.
        forbidden_tool_names: Tools that must not be called.
        required_tool_calls: Each `{name, input}` needs a call of its own whose arguments include `input`.
            Extra keys are allowed at any depth, and a list must keep its length and order.
        tool_order: Tools that must be called in this order, with any others in between.
        max_tool_calls: The most tool calls that are allowed.
        claims_need_tools: For each `{claim, tool}`: if the answer mentions the phrase, the tool must be
            called.
        checks: Checks that must all hold, unless there is a `threshold`.
        threshold: The weighted share of the case's own `checks` that must hold. It outvotes nothing else.
        reference: The expected answer. Only a metric, a judge or your own check grades by it.
        reference_contexts: The passages that back the expected answer, as texts or as `{id, text}`.
    """

    required_facts: list[Fact] = field(default_factory=list)
    forbidden_claims: list[str] = field(default_factory=list)
    must_refuse: bool | None = None
    required_tool_names: list[str] = field(default_factory=list)
    allowed_tool_names: list[str] | None = None
    forbidden_tool_names: list[str] = field(default_factory=list)
    required_tool_calls: list[ExpectedCall] = field(default_factory=list)
    tool_order: list[str] = field(default_factory=list)
    max_tool_calls: Count | None = None
    claims_need_tools: list[BackedClaim] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    threshold: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    reference: str | None = None
    reference_contexts: list[Any] = field(default_factory=list)

    @property
    def required_phrases(self) -> list[str]:
        """Every phrase of every required fact."""
        return [phrase for fact in self.required_facts for phrase in alternatives(fact)]


def as_statement(fact: Fact) -> str:
    """The fact as one statement, for a judge."""
    return fact if isinstance(fact, str) else f"At least one of these: {' OR '.join(fact)}"


def alternatives(fact: Fact) -> list[str]:
    return [fact] if isinstance(fact, str) else fact


def quoted_fact(fact: Fact) -> str:
    return " or ".join(map(quoted, alternatives(fact)))


class Turn(Expectations, kw_only=True):
    """One user message of a script. It may be a text alone, or have any expectations for its answer.

    Args:
        user: What the user says.
    """

    form: ClassVar[str] = 'a user\'s message, or {"user": ...} with the expectations for its answer'
    hints: ClassVar[dict[str, str]] = dict.fromkeys(
        ("role", "content", "assistant"),
        'a script has only the user\'s turns, as {"user": ...}; put fixed earlier turns in `messages`',
    )

    user: str

    @classmethod
    def expand(cls, raw: Any) -> Any:
        return {"user": raw} if isinstance(raw, str) else raw

    @property
    def expectations(self) -> Expectations:
        return Expectations(*(getattr(self, name) for name in Expectations.__struct_fields__))


class SimulatedUser(Record, rename="camel"):
    """What the model that plays the user tries to get done.

    Args:
        goal: Its instructions.
        max_turns: The most messages from the user, with those of the script.
        played_by: evalkit sets this to a hash of the model and its settings. Another model is another input.
    """

    goal: str
    max_turns: Annotated[int, msgspec.Meta(ge=1, le=MOST_TURNS)] = 6
    played_by: str = ""

    @classmethod
    def expand(cls, raw: Any) -> Any:
        return {"goal": raw} if isinstance(raw, str) else raw


class Attachment(Record):
    """An image or a PDF in the project folder. Its path alone will do.

    Args:
        path: Its path from the project folder.
        hash: evalkit sets this to the hash of the file. Other content is another input.
    """

    path: str
    hash: str = ""

    @classmethod
    def expand(cls, raw: Any) -> Any:
        return {"path": str(raw)} if isinstance(raw, str | PurePath) else raw


class CaseInput(Record, rename="camel"):
    """What the system is given.

    Args:
        messages: Chat messages in OpenAI's form. In a conversation, they come before the first turn.
        context_refs: The ids of passages that belong to the question.
        vars: Free values, for a prompt's placeholders and for the system's own code.
        attachments: Images and PDFs. They go with the last user message, or with a conversation's first turn.
        script: The user's turns, each of which the system answers. There may be up to 200.
        simulated_user: What a model that plays the user tries to get done, after any script.
    """

    messages: list[dict[str, Any]] = field(default_factory=list)
    context_refs: list[str] = field(default_factory=list)
    vars: dict[str, Any] = field(default_factory=dict)
    attachments: list[Attachment] = field(default_factory=list)
    script: list[Turn] = field(default_factory=list)
    simulated_user: SimulatedUser | None = None

    @property
    def is_conversation(self) -> bool:
        return bool(self.script or self.simulated_user)

    @property
    def most_turns(self) -> int:
        """How many answers one trial takes at most."""
        return self.simulated_user.max_turns if self.simulated_user else len(self.script) or 1

    @property
    def written_messages(self) -> list[dict[str, Any]]:
        """The messages that the case itself holds. A simulated user's goal stands for what it will say."""
        if not self.is_conversation:
            return self.messages
        said = [turn.user for turn in self.script] + (
            [self.simulated_user.goal] if self.simulated_user else []
        )
        return [*self.messages, *({"role": "user", "content": text} for text in said)]

    @property
    def question(self) -> str:
        return last_question(self.written_messages)

    def without_expectations(self) -> "CaseInput":
        """All that the answers can depend on."""
        return replace(self, script=[Turn(user=turn.user) for turn in self.script]) if self.script else self

    @classmethod
    def expand(cls, raw: Any) -> Any:
        if isinstance(raw, str):
            return {"messages": [{"role": "user", "content": raw}]}
        return {"messages": raw} if isinstance(raw, list) else raw


class _FlatKeywords(StructMeta):
    """Lets `Case(...)` take all that a row of a case file may hold, such as `required_facts`."""

    def __call__(cls, *values: Any, **fields: Any) -> Any:
        names = cls.__struct_fields__
        given = dict(zip(names, values, strict=False), **fields)
        if isinstance(given.get("input"), CaseInput) and all(name in names for name in fields):
            return super().__call__(*values, **fields)
        faults: list[FieldError] = []
        case = validate(given, Case, faults)
        if faults:
            raise InputError(*(f"Case: {fault}" for fault in faults))
        return case

    @property
    def __signature__(cls) -> Signature:
        flat = [*signature(Expectations).parameters.values(), *signature(CaseInput).parameters.values()]
        keywords = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in flat]
        return Signature([*super().__signature__.parameters.values(), *keywords])


class Case(Record, rename="camel", metaclass=_FlatKeywords):
    """An input for the system, and what is expected of the answer.

    The keys of `input` and `expectations`, such as `required_facts`, may also stand directly in the case.

    Args:
        id: Unique in the suite. In a file, a case without one gets a stable id that is made from its input.
        input: A question, a list of chat messages, or a record with `messages`, `vars` or a `script`.
        expectations: What an answer must meet.
        suite, tags, metadata: Free labels, for slicing the results and finding causes.
        risk: How much a regression matters, and so how strictly the case is gated.
        must_pass: Gate it as a high-risk case. Any failure that the baseline never had holds the release.
        revision: Your own version of the case. Change it when you change the input on purpose.
        grading: `judge` has an LLM judge read the required facts and forbidden claims for their meaning.
        group: Cases of one group, such as paraphrases, count as one in the statistics.

    Example:
        >>> case = evalkit.Case(id="a", input="Question?", required_facts=["30 days"], risk="high")
        >>> case.expectations.required_facts
        ['30 days']
    """

    flat_keys: ClassVar[tuple[str, ...]] = Expectations.__struct_fields__

    id: str
    input: CaseInput
    expectations: Expectations = field(default_factory=Expectations)
    suite: str = ""
    risk: Risk = "medium"
    must_pass: bool = False
    tags: list[str] = field(default_factory=list)
    revision: str | None = None
    grading: Literal["checks", "deterministic", "judge"] = "checks"
    group: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    if TYPE_CHECKING:
        # For editors. `more` takes the other fields of `Expectations` and `CaseInput`.
        def __init__(
            self,
            id: str,
            input: str | list[dict[str, Any]] | Mapping[str, Any] | CaseInput = ...,
            expectations: Expectations | Mapping[str, Any] = ...,
            suite: str = "",
            risk: Risk = "medium",
            must_pass: bool = False,
            tags: list[str] = ...,
            revision: str | None = None,
            grading: Literal["checks", "deterministic", "judge"] = "checks",
            group: str | None = None,
            metadata: dict[str, Any] = ...,
            *,
            required_facts: list[Fact] = ...,
            forbidden_claims: list[str] = ...,
            checks: list[Any] = ...,
            reference: str | None = None,
            vars: dict[str, Any] = ...,
            script: list[Any] = ...,
            **more: Any,
        ) -> None: ...

    @property
    def tier(self) -> Risk:
        """The risk that the gates treat the case as.

        Example:
            >>> evalkit.Case("a", "Question?", must_pass=True).tier
            'high'
        """
        return "high" if self.must_pass else self.risk

    @property
    def all_expectations(self) -> list[Expectations]:
        """The case's own expectations, and then those of each turn of its script.

        Example:
            >>> case = evalkit.Case("a", script=[{"user": "Hi", "required_facts": ["Hello"]}])
            >>> [expected.required_facts for expected in case.all_expectations]
            [[], ['Hello']]
        """
        if not self.input.script:
            return [self.expectations]
        return [self.expectations, *(turn.expectations for turn in self.input.script)]

    @classmethod
    def expand(cls, raw: Any) -> Any:
        """Flat rows, as in a DataFrame, name the parts of the input and the expectations directly."""
        if not isinstance(raw, Mapping):
            return raw
        row = dict(raw)
        for part, kind, keys in _flat_parts(tuple(raw)):
            flat, nested = {key: row.pop(key) for key in keys}, kind.expand(row.get(part) or {})
            row[part] = {**nested, **flat} if isinstance(nested, Mapping) else nested
        return row


@lru_cache(1024)
def _flat_parts(keys: tuple[Any, ...]) -> list[tuple[str, type[Record], list[Any]]]:
    """Which of a row's keys belong in its input, and which in its expectations."""
    return [
        (part, kind, own)
        for part, kind in (("input", CaseInput), ("expectations", Expectations))
        if (own := [key for key in keys if normalize_key(key) in fields_of(kind)])
    ]


def is_chat(value: Any) -> bool:
    """Whether the value is a list of messages."""
    return bool(value) and isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value)


def expects_something(case: "Case") -> bool:
    """In any turn. A reference answer alone grades nothing."""
    return any(
        replace(expected, reference=None, reference_contexts=[]) != Expectations()
        for expected in case.all_expectations
    )


def message_text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(str(text) for text in texts if text is not None)
    return str(content)


def files_in(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The parts of its content that are not text."""
    parts = content if isinstance(content := message.get("content"), list) else []
    return [part for part in parts if isinstance(part, dict) and "text" not in part]


def around_last_user_message(messages: Messages) -> tuple[Messages, dict[str, Any], Messages]:
    """Those before it, itself, and those after it. If there is none, an empty one is added at the end."""
    last = max((n for n, message in enumerate(messages) if message["role"] == "user"), default=None)
    if last is None:
        return messages, {"role": "user"}, []
    return messages[:last], messages[last], messages[last + 1 :]


def last_question(messages: list[dict[str, Any]]) -> str:
    return next((message_text(message) for message in reversed(messages) if message["role"] == "user"), "")
