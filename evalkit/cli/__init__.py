"""The `evalkit` command."""

import atexit
import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from evalkit.cli.parser import build_parser
from evalkit.util.errors import InputError
from evalkit.util.garbage_collection import collect_infrequently

INVALID = 2


def main(argv: Sequence[str] | None = None) -> int:
    collect_infrequently()
    arguments = build_parser().parse_args(argv)
    # Jupyter installs this package, and jsonschema imports it if it can, with no option to turn that off.
    # The import takes a second, for a string format that evalkit never checks.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # numpy's idle threads would otherwise spin for 0.1 s, on the cores that grading and the kernel need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    # A cancelled CI job then ends like Ctrl-C, which stops the systems' processes too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    # What is left at exit needs no collecting.
    atexit.register(gc.freeze)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")

    try:
        # The address that `lab` prints needs its token.
        with nullcontext() if arguments.command == "lab" else _secrets_hidden():
            status: int = arguments.handler(arguments)
        return status
    except InputError as error:
        message = str(error)
    except KeyboardInterrupt:
        message = "interrupted. What was captured is stored: run again with that folder as --out to resume"
    except BrokenPipeError:
        # As after `| head`. Python would complain of it once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return INVALID
    except OSError as error:
        message = f"{error.filename or 'a file'}: {error.strerror or error}"
    # Left alone, a crash would exit with 1, which means `block`.
    except (Exception, SystemExit) as error:
        if os.environ.get("EVALKIT_DEBUG"):
            with _secrets_hidden():
                traceback.print_exc()
        message = f"internal error: {type(error).__name__}: {error}. Set EVALKIT_DEBUG=1 for the traceback"
    from evalkit.cli.exit_status import fail

    fail(arguments, message)
    return INVALID


def _secrets_hidden() -> AbstractContextManager[None]:
    from evalkit.util.secrets.streams import secrets_hidden

    return secrets_hidden()
