"""The `tri` command. Polling must cost almost nothing, so it is answered before anything large is imported."""

import os
import sys

from tri.errors import Refusal, refusal_as_json


def main() -> None:
    code = 0
    for_stdout = for_stderr = ""
    try:
        code = _run(sys.argv[1:])
    except Refusal as refusal:
        from tri.text import printable

        code = refusal.exit_code
        for_stderr = printable(f"tri: {refusal}\n")
        if "--json" in sys.argv:
            for_stdout = refusal_as_json(str(refusal))
    except BrokenPipeError:  # as in `tri logs ID | head`
        pass
    except KeyboardInterrupt:
        code = 130
    for stream, text in ((sys.stdout, for_stdout), (sys.stderr, for_stderr)):
        try:
            stream.write(text)
            stream.flush()
        except OSError:  # a closed pipe must not change the exit code
            continue
    os._exit(code)  # tearing down the interpreter would take as long as a small run


def _run(words: list[str]) -> int:
    if os.name == "nt":
        raise Refusal("Windows is not supported; install and run tri inside WSL")

    from tri.cli import polling

    for name in ("stdin", "stdout", "stderr"):
        # If the caller closed a standard stream, the next file that tri opens would take over its descriptor.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115

    if (code := polling.answer(words)) is not None:
        return code

    from tri.cli.main import run_command

    return run_command(words)


if __name__ == "__main__":
    main()
