"""The library of perspectives, and finding the entry that suits a question."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from tri.errors import Refusal


@dataclass(frozen=True)
class Template:
    code: str
    name: str
    views: list[str]  # three, each as `name: what it attends to`
    words: list[str]  # that point to this template
    hints: list[str]  # too common to count for much


@cache
def library() -> dict[str, Template]:
    text = Path(__file__).with_name("perspectives.yaml").read_text(encoding="utf-8")
    entries = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {code: Template(code, **{"hints": []} | entry) for code, entry in entries.items()}


def template_named(code: str) -> Template:
    letter, number = code.strip()[:1].upper(), code.strip()[1:].lstrip("-")
    if template := library().get(f"{letter}-{number.zfill(2)}"):
        return template
    raise Refusal(f"--template {code}: there is no such code; `tri decide --templates` lists them")


def best_match(question: str) -> Template | None:
    """Any telling word beats every hint. Then more, and longer, matches win, as they are the more specific."""
    text = question.casefold()
    scores = {code: (_score(entry.words, text), _score(entry.hints, text)) for code, entry in library().items()}
    best = max(scores, key=scores.__getitem__)
    return library()[best] if any(scores[best]) else None


def _score(keywords: list[str], text: str) -> int:
    """English matches whole words. Chinese has no spaces, and says about as much in two characters as in a word."""
    english = (word for word in keywords if word.isascii())
    found = (word for word in english if re.search(rf"(?<![a-z0-9]){re.escape(word)}(s|es|ed|ing)?(?![a-z0-9])", text))
    chinese = (word for word in keywords if not word.isascii() and word in text)
    return sum(2 * len(word.split()) for word in found) + sum(map(len, chinese))
