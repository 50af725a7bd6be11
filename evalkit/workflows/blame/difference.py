"""Splits the difference between the two sides into changes, and builds a system with any mix of them.

- A setting is a change, and so is one entry of `sampling`, `extra_body`, `arguments`, `env`, `headers`,
  `http` or its `request`. It is named as in `model` or `arguments.k`.
- A line or wrapped paragraph of a prompt is one, or a sentence if the prompt is one line. It is named
  `system_prompt: TEXT` or `prompt: TEXT`. So is a line of an argument that has several, as
  `arguments.instructions: TEXT`.
- A tool that was added, removed or edited is one, as `tools.search`.
- With `git`, a file of a function or command is one, committed or not, as `file: app/retrieval.py`.
- With `--by-commit`, a commit is one, as `commit: SHA`. The edits since the last are `commit: uncommitted`.

If both a key and an address change, they are mixed as one change, so that neither server gets the other's
key. evalkit cannot see an address that is written in your code. `revisions` are only labels, and are not
mixed.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.privacy.patterns import MARK
from evalkit.records.blame import DiffLine
from evalkit.records.parameters import SystemSpec, function_name
from evalkit.systems.base import SourceTree, System
from evalkit.systems.build import build_system, construct
from evalkit.util import git, secrets
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError
from evalkit.util.project import locate
from evalkit.util.wording import listing, quoted, shorten
from evalkit.workflows.blame import revisions
from evalkit.workflows.blame.prompt_edits import Edit, PromptEdits
from evalkit.workflows.blame.settings import Key, differing, inseparable, is_plain, settings_of, spec_of
from evalkit.workflows.runs.inputs import Inputs

_PROMPTS: dict[Key, str] = {("system_prompt",): "the system prompt", ("prompt",): "the prompt"}
_UNCHANGED_LINES_SHOWN = 2
# One pair of braces also finds {{question}}, beside the fields of a prompt that a function fills itself.
_PLACEHOLDER = re.compile(r"\{\s*([\w.]+)\s*\}")


@dataclass
class Change:
    # Several names are settings that cannot be mixed apart. The texts in both fields are redacted.
    names: list[str]
    description: str
    # What applying it takes from the candidate.
    settings: list[Key] = field(default_factory=list)
    edit: tuple[Key, str] | None = None
    files: list[str] = field(default_factory=list)
    commit: str | None = None
    is_prompt_of_cases: bool = False


class Difference:
    """`hide` gives a text of a system as it may be published."""

    def __init__(self, inputs: Inputs, by_commit: bool, hide: Callable[[str], str]) -> None:
        self._project, self._hide = inputs.project, hide
        self._baseline, self._candidate = sides = inputs.systems["baseline"], inputs.systems["candidate"]
        self._before, self._after = (settings_of(side, read_files=not by_commit) for side in sides)
        self._prompts: dict[Key, PromptEdits] = {}
        # The commit that a mix starts from. An endpoint needs none, since its files have been read.
        self._commit = revisions.commit_of(sides[0]) or revisions.commit_of(sides[1])
        if not by_commit and not any(s.spec.python or s.spec.command or s.spec.setup for s in sides):
            self._commit = None
        self._top = git.repository(self._project) if self._commit else self._project
        # By path, a hash of each side's content.
        self.files: dict[str, str] = {}
        if self._commit:
            own = [inputs.parameter_file, inputs.parameters.cases]
            own += [side.spec.prompt_file for side in sides if not by_commit]
            ignored = [locate(path) for path in own if isinstance(path, str | Path)]
            self.files = revisions.changed_files(self._top, *sides, ignored)
        self.changes = list(self._commits() if by_commit else map(_file_change, self.files))
        # How many of the first changes each need all those before them.
        self.in_order = len(self.changes) if by_commit else 0
        self.changes += self._changed_settings()
        if not by_commit and self._baseline.own_messages != self._candidate.own_messages:
            self.changes.append(Change(["cases.prompts"], "the prompt of the cases", is_prompt_of_cases=True))

    def build(self, mix: Collection[int], scratch: Path) -> System:
        """The baseline with those changes. Raises InputError if they make no system."""
        applied = [self.changes[index] for index in sorted(mix)]
        taken = {key for change in applied for key in change.settings}
        sources = {key: self._after if key in taken else self._before for key in self._after | self._before}
        settings = {key: source[key] for key, source in sources.items() if key in source}
        for key, edits in self._prompts.items():
            settings[key] = edits.text_with({c.edit[1] for c in applied if c.edit and c.edit[0] == key})
            if lost := _lost_placeholders(edits, settings[key]):
                raise InputError(f"this mix of the prompt has no {listing(lost)}, which both sides have")
            if not settings[key] and not (key in self._before and key in self._after):
                del settings[key]
        spec = spec_of(settings, [self._baseline.spec, self._candidate.spec])
        spec.git = next((change.commit for change in reversed(applied) if change.commit), self._commit)
        files = {name for change in applied for name in change.files}

        def with_files(spec: SystemSpec, tree: SourceTree) -> System:
            for name in files if self.in_order else self.files:
                side = self._candidate if name in files else self._baseline
                assert tree.copy
                revisions.copy_file(side.source_tree.path(self._top / name), tree.copy, name)
            return construct(spec, tree)

        system = build_system("mix", spec, self._project, scratch, SourceLocations(), with_files)
        system.prices = (
            self._candidate if spec.model == self._candidate.spec.model else self._baseline
        ).prices
        system.simulated_user = self._candidate.simulated_user
        has_new_prompt = any(change.is_prompt_of_cases for change in applied)
        system.own_messages = (self._candidate if has_new_prompt else self._baseline).own_messages
        return system

    def diffs(self, culprits: Collection[int]) -> dict[str, list[DiffLine]]:
        """Each prompt that holds one of those changes, with the lines around its edits."""
        guilty = {edit for index in culprits if (edit := self.changes[index].edit)}
        return {
            ".".join(key): list(self._diff(edits, {text for place, text in guilty if place == key}))
            for key, edits in self._prompts.items()
            if any(place == key for place, _ in guilty)
        }

    def _diff(self, edits: PromptEdits, guilty: set[str]) -> Iterator[DiffLine]:
        edited = [place for place, line in enumerate(edits.lines) if line.before != line.after]
        near = {
            p + step for p in edited for step in range(-_UNCHANGED_LINES_SHOWN, _UNCHANGED_LINES_SHOWN + 1)
        }
        for place, line in enumerate(edits.lines):
            before, after = self._shown(line, edits)
            if line.before != line.after:
                signed = (("-", before), ("+", after))
                yield from (DiffLine(sign, text, line.text in guilty) for sign, text in signed if text)
            elif place in near or place - 1 in near or place == 0:
                yield DiffLine(" ", after if place in near else "…")

    def _commits(self) -> Iterator[Change]:
        for commit, subject in revisions.commits_between(self._top, self._baseline, self._candidate).items():
            description = f"commit {commit[:10]} ({quoted(self._hide(subject))})"
            yield Change([f"commit: {commit}"], description, commit=commit)
        if not self._candidate.spec.git:
            edited = {*git.edited_files(self._top), *self.files.keys() & git.untracked_files(self._top)}
            if edited:
                yield Change(["commit: uncommitted"], "the uncommitted edits", files=sorted(edited))

    def _changed_settings(self) -> Iterator[Change]:
        keys = differing(self._before, self._after)
        baseline, candidate = self._baseline.spec, self._candidate.spec
        variables = baseline.secret_variables + candidate.secret_variables
        if baseline.kinds != candidate.kinds:
            joined = [key for key in keys if key != ("prompt",)]
            description = f"the move from `{baseline.kinds[0]}` to `{candidate.kinds[0]}`"
            yield Change([candidate.kinds[0]], description, joined)
        elif joined := inseparable(keys, [self._before, self._after], variables):
            names = [".".join(key) for key in joined]
            yield Change(names, f"the change of {listing(f'`{name}`' for name in names)}", joined)
        for key in keys:
            if key not in joined:
                yield from self._edits(key) or [Change([".".join(key)], self._described(key), [key])]

    def _edits(self, key: Key) -> list[Change]:
        """Empty unless the setting is a prompt, or an argument of several lines."""
        before, after = (side.get(key, "") for side in (self._before, self._after))
        if not (isinstance(before, str) and isinstance(after, str)):
            return []
        if key not in _PROMPTS and not (key[0] == "arguments" and "\n" in before + after):
            return []
        edits, setting = PromptEdits(before, after), ".".join(key)
        where, changes = _PROMPTS.get(key, f"`{setting}`"), dict[str, Change]()
        for edit in edits.edits:
            old, new = (text.strip() for text in self._shown(edit, edits))
            if edit.text in changes:
                description = f"moving {quoted(new or old, 200)} in {where}"
            elif old and new:
                description = f"changing {quoted(old, 200)} to {quoted(new, 200)} in {where}"
            elif new:
                description = f"adding {quoted(new, 200)} to {where}"
            else:
                description = f"removing {quoted(old, 200)} from {where}"
            changes[edit.text] = Change([f"{setting}: {new or old}"], description, edit=(key, edit.text))
        if changes:
            self._prompts[key] = edits
        return list(changes.values())

    def _shown(self, line: Edit, edits: PromptEdits) -> Edit:
        """A line may be part of something longer that is hidden, which no pattern would find in it alone."""
        pairs = zip(map(self._hide, line), map(self._hide, (edits.before, edits.after)), strict=True)
        return Edit(*(text if text in whole else MARK for text, whole in pairs))

    def _described(self, key: Key) -> str:
        name = ".".join(key)
        if key[0] == "tools" and len(key) > 1:
            verb = "adding" if key not in self._before else "changing" if key in self._after else "removing"
            return f"{verb} the tool `{key[1]}`"
        old, new = (
            self._value(side[key]) if key in side else "not set" for side in (self._before, self._after)
        )
        if old == new or key == ("corpus",) or secrets.is_secret_name(key[-1]):
            return f"the change of `{name}`"
        return f"`{name}: {old} → {new}`"

    def _value(self, value: Any) -> str:
        text = to_json(value) if is_plain(value) else function_name(value) or type(value).__name__
        return shorten(self._hide(value if isinstance(value, str) and value else text), 80).replace("`", "'")


def _lost_placeholders(edits: PromptEdits, mixed: str) -> list[str]:
    before, after, kept = (set(_PLACEHOLDER.findall(text)) for text in (edits.before, edits.after, mixed))
    return sorted((before & after) - kept)


def _file_change(name: str) -> Change:
    return Change([f"file: {name}"], f"the change to `{name}`", files=[name])
