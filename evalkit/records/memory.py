"""What a run's folder says about its trials, so that later runs can tell whether to use them."""

from msgspec import Struct, field

from evalkit.records.outputs import Side

MEMORY_FILE = "memory.json"


class Dependencies(Struct, omit_defaults=True):
    """What a side's answers depend on, beside the components in the manifest."""

    # The hash of its other settings, and of the environment variables that its code names.
    settings: str = ""
    # The state of each file that it used, by its path from the project folder.
    files: dict[str, str | None] = field(default_factory=dict)
    # The files that it writes, which are no input.
    written: list[str] = field(default_factory=list)
    # For a program whose use of files cannot be seen: its folder, and the hash of the repository's files.
    any_file_in: str | None = None
    repository: str | None = None
    # The commit that it ran from, if it has `git`.
    commit: str | None = None


class MemoryRecord(Struct, omit_defaults=True):
    run_id: str
    # The sides that this run called.
    sides: dict[Side, Dependencies] = field(default_factory=dict)
    # How the baseline differed from its remembered trials. No earlier trial of it counts from then on.
    drift: str | None = None
    # The hash of the trials, grades and cases as evalkit left them.
    checksum: str | None = None
