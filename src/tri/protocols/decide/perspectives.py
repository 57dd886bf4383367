"""The library of templates, each with three perspectives, and finding the one that suits a question."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from tri.errors import Refusal

_ENOUGH = 2  # words of a question that must point to a template, since one may be there by chance


@dataclass(frozen=True)
class Template:
    code: str
    name: str
    perspectives: list[str]  # three, each as `name: what it attends to`
    words: list[str]  # keywords that point to this template
    hints: list[str] = field(default_factory=list)  # keywords so common that they count only beside one of those


@cache
def library() -> dict[str, Template]:
    text = Path(__file__).with_name("perspectives.yaml").read_text(encoding="utf-8")
    entries = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {code: Template(code, **entry) for code, entry in entries.items()}


def template_named(code: str) -> Template:
    """`e4` is E-04."""
    code = code.strip()
    letter, number = code[:1].upper(), code[1:].lstrip("-")
    if template := library().get(f"{letter}-{number.zfill(2)}"):
        return template
    raise Refusal(f"--template {code}: there is no such code; `tri decide --templates` lists them")


def best_match(question: str) -> Template | None:
    """The template that the most words of the question point to. None if that is not clear."""
    text, scores = question.casefold(), {}
    for code, template in library().items():
        words, hints = _found(template.words, text), _found(template.hints, text)
        if words and _length(words + hints) >= _ENOUGH:
            scores[code] = _length(words), _length(hints)
    return library()[max(scores, key=scores.__getitem__)] if scores else None


def _found(keywords: list[str], text: str) -> list[str]:
    """English keywords match whole words, with their usual endings. Chinese has no spaces, so it matches anywhere."""
    found = []
    for keyword in keywords:
        pattern = re.escape(keyword)
        if keyword.isascii():
            pattern = rf"(?<![a-z0-9]){pattern}(s|es|ed|ing)?(?![a-z0-9])"
        if re.search(pattern, text):
            found.append(keyword)
    return found


def _length(keywords: list[str]) -> int:
    """In words. Two Chinese characters say about as much as one, and a keyword inside another counts for nothing."""
    whole = [keyword for keyword in keywords if not any(keyword in other for other in set(keywords) - {keyword})]
    return sum(len(keyword.split()) if keyword.isascii() else max(1, len(keyword) // 2) for keyword in whole)
