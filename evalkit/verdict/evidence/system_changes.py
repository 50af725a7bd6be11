"""What differs between two systems, as far as their manifests know."""

from typing import NamedTuple

from msgspec.structs import replace

from evalkit.records.manifest import CodeState, Component, FrozenSystem, system_hash
from evalkit.systems.components import without_own_state
from evalkit.util.wording import listing


class Change(NamedTuple):
    name: str
    before: Component | None
    after: Component | None

    @property
    def parts(self) -> list[str]:
        """The files or values within the component that differ."""
        if not (self.before and self.after):
            return []
        before, after = self.before.parts, self.after.parts
        return [name for name in before | after if before.get(name) != after.get(name)]

    @property
    def values(self) -> list[str]:
        """The names of the values that differ, where nothing else of a function does.

        An argument that is not a number or a text, such as a list, is hashed with the code.
        """
        names = [part.removeprefix("value ") for part in self.parts if part.startswith("value ")]
        return names if self.name == "code" and len(names) == len(self.parts) else []

    def summaries(self) -> tuple[str, str]:
        before, after = (side.summary if side else "not set" for side in (self.before, self.after))
        if before == after:
            after += f", changed in {listing(self.parts)}" if self.parts else ", with other content"
        return before, after

    def __str__(self) -> str:
        if self.values:
            return f"the value of {listing(self.values)}"
        return "{}: {} → {}".format(self.name, *self.summaries())


def changes(before: FrozenSystem, after: FrozenSystem) -> list[Change]:
    names = before.components | after.components
    found = (Change(name, before.components.get(name), after.components.get(name)) for name in names)
    return [c for c in found if not (c.before and c.after and c.before.hash == c.after.hash)]


def known_differences(baseline: FrozenSystem, candidate: FrozenSystem) -> list[Change]:
    """Leaves out where each side's code or outputs were taken from, which is no difference in itself."""
    return [change for change in changes(baseline, candidate) if change.name not in ("git", "recorded")]


def ignoring_own_state(stored: FrozenSystem, state: CodeState, now: FrozenSystem) -> FrozenSystem:
    """The system as it is now, ignoring the changes that its own calls made to its files."""
    components = without_own_state(stored.components, state, now.components)
    return replace(now, components=components, hash=system_hash(now.kind, components))
