"""How much evalkit reads. Input past a limit is refused before it can fill the memory.

The limits are round numbers far above any real case set.

| What | At most |
|---|---|
| a line of JSON Lines, CSV or TSV; such a file may be of any size | 64 MiB |
| a JSON file | 512 MiB |
| a YAML file | 16 MiB; with aliases expanded, 1,000,000 keys and values, and 512 MiB |
| a workbook | 256 MiB unpacked; 20,000,000 cells, with the gaps in its rows |
| a Parquet file, unpacked, as it states itself | 2,048 MiB |
| the images and PDFs of one case | 20 MiB |
| nesting within a record | 100 levels |
| tests that a promptfoo config expands to | 200,000 |
| a promptfoo template | 100,000 loop turns, 4 filters in a chain, 64 MiB of text |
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
