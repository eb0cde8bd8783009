"""Run a command, and turn whatever stops it into one line and an exit status."""

import atexit
import gc
import io
import json
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from types import ModuleType

from actsearch.cli.arguments import parse_arguments
from actsearch.errors import ActsearchError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # tables have Greek letters, and a locale may not
    try:
        args = parse_arguments(sys.argv[1:] if argv is None else argv)
        logger = logging.getLogger("actsearch")
        logger.handlers = [_ToStderr()]
        logger.setLevel(logging.DEBUG if args.verbose else logging.INFO)
        module, function = args.handler.split(":")
        with redirect_stdout(sys.stderr):  # Ray prints its warnings there
            data, text = getattr(_load(module, alone=argv is None), function)(args)
        print(json.dumps(data, indent=2, allow_nan=False) if args.json else text, flush=True)
        return 0
    except BrokenPipeError:  # as in `actsearch top | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ActsearchError, OSError) as error:
        print("actsearch: error:", _line(error), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        print("actsearch: interrupted", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        return 130


def _load(module: str, alone: bool) -> ModuleType:
    """With the process to itself, it spares the collector all that is imported, also at exit."""
    if alone:
        gc.disable()
        atexit.register(gc.freeze)
    loaded = import_module(f"actsearch.cli.{module}")
    if alone:
        gc.freeze()
        gc.enable()
    return loaded


def _line(error: Exception) -> str:
    """Without passwords: a database URL in the wrong place on the command line is quoted back."""
    message = " ".join(str(error).splitlines())
    return re.sub(r"(://[^\s:/]*:).*(?=@)|(password=)\S+", r"\1\2***", message)


class _ToStderr(logging.Handler):
    """Looks up the stream each time, since a live progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)
