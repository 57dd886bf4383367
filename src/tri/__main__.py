"""The `tri` command. Polling must cost almost nothing, so it is answered before anything large is imported."""

import os
import sys

from tri.errors import Refusal


def main() -> None:
    try:
        code = _run(sys.argv[1:])
        sys.stdout.flush()
    except Refusal as refusal:
        from tri.text import printable

        print(printable(f"tri: {refusal}"), file=sys.stderr)
        code = refusal.exit_code
    except BrokenPipeError:  # as in `tri logs ID | head`
        code = 0
    except KeyboardInterrupt:
        code = 130
    os._exit(code)  # tearing down the interpreter would take as long as a small run


def _run(words: list[str]) -> int:
    from tri.cli import polling

    if (code := polling.answer(words)) is not None:
        return code

    from tri.cli.boundary import run_command

    return run_command(words)


if __name__ == "__main__":
    main()
