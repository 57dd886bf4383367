"""The message of a task's commit, and the summary that its dependants get."""

import re
import textwrap
from collections.abc import Sequence

from tri.process.secrets import Secrets
from tri.specs.model import TaskSpec
from tri.text import clip, one_line, printable
from tri.workspace import history
from tri.workspace.repo import Repo

FILE = ".git/COMMIT_EDITMSG"  # where a `commit-msg` hook finds it
_BLOCK = re.compile(r"^(?:```\w*\n)?[ \t]*<commit-message>(.*?)</commit-message>[ \t]*(?:\n```)?$\n?", re.S | re.M)
_OWN_TRAILER = re.compile(r"^[ \t]*Tri-[A-Z][a-z]+:.*\n?", re.MULTILINE)  # only tri may say whose work a commit is
_SIGN_OFF = re.compile(r"^(?:Signed-off-by|Co-authored-by): .+$", re.MULTILINE | re.IGNORECASE)
_TRAILER = re.compile(r"[A-Za-z][\w-]*: .+|BREAKING CHANGE: .+")
_LONGEST, _SUBJECTS = 8000, 8
_SEQUEL = "\n\nAfterwards: "


def request(subjects: Sequence[str]) -> str:
    """The part of a prompt that asks for a commit message."""
    text = (
        "Before your summary, give a commit message for all of your change, between a line <commit-message> and a line "
        "</commit-message>: a subject, a blank line, and a body that says why."
    )
    if subjects:
        text += " Follow the style of the project's recent subjects:\n" + "\n".join(f"  {it}" for it in subjects)
    return text


def recent_subjects(repo: Repo, commit: str) -> list[str]:
    """Those that people wrote, as bots and tri's own titles show no style."""
    options = "--no-merges", "--max-count=60", "--format=%an%x1f%(trailers:key=Tri-Run)%x1f%s", "-z"
    records = (record.split("\x1f", 2) for record in repo.git.fields("log", *options, commit, "--"))
    subjects = [one_line(subject, 100) for author, run, subject in records if not (run or author.endswith("[bot]"))]
    return subjects[:_SUBJECTS]


def chosen(answer: str, own: Sequence[str], earlier: str, *, was_refused: bool = False) -> str:
    """The message for a task's work, or nothing if its title must do.

    `own` are the messages of the commits that the builder made in this attempt, and `answer` is its final message.
    A commit that only repairs earlier work does not speak for the task, unless a hook refused the `earlier` message.
    """
    stated, committed = _stated(answer), "\n\n".join(own)
    if earlier and not was_refused:
        candidates = [stated, earlier]
    elif len(own) > 1:  # each speaks only of a part
        candidates = [stated, committed]
    else:
        candidates = [committed, stated, earlier]
    message = next(filter(None, candidates), "")
    sign_offs = dict.fromkeys(_SIGN_OFF.findall("\n".join([message, earlier, committed])))
    message = cleaned(_SIGN_OFF.sub("", message))
    return _with_trailers(message, "\n".join(sign_offs)) if message else ""


def _stated(answer: str) -> str:
    """The last message in an answer, without any indentation or code fence, and with a blank line after its subject."""
    block = textwrap.dedent("".join(_BLOCK.findall(answer)[-1:])).strip()
    subject, _, body = re.sub(r"(?s)\A```\w*\s*\n(.*)```\Z", r"\1", block).partition("\n")
    return f"{subject}\n\n{body}".strip()


def whole(spec: TaskSpec, run_id: str, message: str, secrets: Secrets) -> str:
    """What the commit says: the message or else the title, and then tri's trailers."""
    text = message or one_line(secrets.redact(spec.title), 200) or spec.id
    if spec.issue and not re.search(rf"#{re.escape(spec.issue)}\b", text):
        text = _with_trailers(text, f"Refs: #{spec.issue}")
    return _with_trailers(text, history.trailers(spec, run_id)) + "\n"


def cleaned(message: str) -> str:
    lines = printable(_OWN_TRAILER.sub("", clip(message, _LONGEST).replace("\r\n", "\n"))).split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip()


def _with_trailers(message: str, trailers: str) -> str:
    """Git reads trailers only in the last paragraph, so they join any that the message ends with."""
    _, has_body, last = message.rpartition("\n\n")
    ends_with_trailers = has_body and all(map(_TRAILER.fullmatch, last.split("\n")))
    return (message + ("\n" if ends_with_trailers else "\n\n") + trailers).strip()


def summary(answer: str, earlier: str, limit: int) -> str:
    """A builder that repairs its work speaks only of the repair, so what it said of the task comes first."""
    answer = _BLOCK.sub("", answer).strip() or _stated(answer)
    if not earlier or earlier in answer:
        return clip(answer, limit)
    if answer in earlier:
        return earlier
    return clip(earlier, limit * 3 // 4) + clip(_SEQUEL + answer, max(limit // 4, limit - len(earlier)))
