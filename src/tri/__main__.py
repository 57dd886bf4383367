"""The `tri` command. Polling must cost almost nothing, so it is answered before anything large is imported."""

import os
import sys

from tri.errors import Refusal, refusal_as_json


def main() -> None:
    code, answer, complaint = 0, "", ""
    try:
        code = _run(sys.argv[1:])
    except Refusal as refusal:
        from tri.text import printable

        code, complaint = refusal.exit_code, printable(f"tri: {refusal}\n")
        answer = refusal_as_json(str(refusal)) if "--json" in sys.argv else ""
    except BrokenPipeError:  # as in `tri logs ID | head`
        pass
    except KeyboardInterrupt:
        code = 130
    for stream, text in ((sys.stdout, answer), (sys.stderr, complaint)):
        try:
            stream.write(text)
            stream.flush()
        except OSError:  # a reader that has gone does not change how the run ended
            continue
    os._exit(code)  # tearing down the interpreter would take as long as a small run


def _run(words: list[str]) -> int:
    from tri.cli import polling

    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, so a run's file would get its number
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115

    if (code := polling.answer(words)) is not None:
        return code

    from tri.cli.main import run_command

    return run_command(words)


if __name__ == "__main__":
    main()
