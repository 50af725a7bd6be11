"""How much evalkit reads. Input past a limit is refused before it can fill the memory.

The limits are round numbers far above any real case set. docs/files.md lists them.
"""

from evalkit.util.errors import InputError

MIB = 1 << 20
LONGEST_LINE = 64 * MIB
LARGEST_JSON = 512 * MIB
LARGEST_YAML = 16 * MIB
LARGEST_UNPACKED_WORKBOOK = 256 * MIB
LARGEST_UNPACKED_PARQUET = 2048 * MIB
# For one case. As base64, that keeps a request under 32 MB, a common limit.
LARGEST_ATTACHMENTS = 20 * MIB
MOST_CELLS = 20_000_000
MOST_YAML_VALUES = 1_000_000


def check_size(what: str, size: int, limit: int, advice: str = "split it, or use JSON Lines") -> None:
    if size > limit:
        raise InputError(f"{what} is over the limit of {limit // MIB:,} MiB; {advice}")
