"""Run a function in a process of its own, which may be capped or killed."""

import contextlib
import gc
import io
import multiprocessing
import sys

from actlang import InputError
from actlang.cli import main

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "pytest",
        "gymnasium",
        "torch._dynamo",
        "matplotlib.figure",
        "sklearn.manifold",
        "actlang.rl",
        "actlang.cli",
        "actlang.corpus.read",
        "actlang.analysis.report.page",
    ]
)
TIMEOUT = 120


def isolated(function, *arguments):
    """The exit code, and all that went to standard error, where an InputError is one line."""
    receiver, sender = CONTEXT.Pipe(duplex=False)
    process = CONTEXT.Process(target=_child, args=(sender, function, arguments))
    process.start()
    sender.close()
    try:
        assert receiver.poll(TIMEOUT), "it did not end"
        errors = ""
        with contextlib.suppress(EOFError):
            errors = receiver.recv()
        process.join(TIMEOUT)
        return process.exitcode, errors
    finally:
        process.kill()


def command(*arguments):
    """Run the command line."""
    sys.argv = ["actlang", *map(str, arguments)]
    main()


def _child(sender, function, arguments):
    gc.freeze()
    with contextlib.redirect_stderr(io.StringIO()) as errors, contextlib.redirect_stdout(None):
        try:
            function(*arguments)
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
        except SystemExit as stop:
            print(stop.code, file=sys.stderr)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
        gc.collect()  # A file that was left open complains now.
    sender.send(errors.getvalue())
