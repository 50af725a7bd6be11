"""The types of the keywords that the public functions share, and how they override a parameter file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from evalkit.files.readers.parameter_files import ParameterSource, override
from evalkit.records.cases import Case, Check
from evalkit.records.parameters import Gates, JudgeSpec, Metric, Parameters, SystemSpec
from evalkit.records.redaction import Redaction

if TYPE_CHECKING:
    import pandas as pd


class Chain(Protocol):
    def ainvoke(self, *arguments: Any, **keywords: Any) -> Any: ...


class Agent(Protocol):
    def run_sync(self, *arguments: Any, **keywords: Any) -> Any: ...


Settings: TypeAlias = Mapping[str, Any]
Cases: TypeAlias = "str | Path | pd.DataFrame | Iterable[Case | Settings]"
System: TypeAlias = Callable[..., Any] | Chain | Agent | SystemSpec | Settings | Literal["approved"]
Judge: TypeAlias = Callable[..., Any] | JudgeSpec | Settings
Checks: TypeAlias = Sequence[Check | Callable[..., Any] | Settings | str]
Metrics: TypeAlias = Sequence[Metric | Callable[..., Any] | Settings | str]
GateLimits: TypeAlias = Gates | Settings
Rules: TypeAlias = Redaction | Settings | Literal["everything"] | bool
Extent: TypeAlias = bool | Literal["all"]


def with_keywords(
    source: ParameterSource | None, arguments: Settings, kind: type[Parameters] = Parameters
) -> ParameterSource:
    """`arguments` are a function's `locals()`. Each parameter among them that is not None wins."""
    given = {name: arguments[name] for name in kind.__struct_fields__ if arguments.get(name) is not None}
    if source is None:
        return given
    return override(source, given) if given else source
