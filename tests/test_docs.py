"""The manual points only at things that exist."""

import re

from support.tools import ROOT

from tri.core.endings import Reason

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_every_test_that_the_docs_name_exists():
    named = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", page.read_text())}
    sources = "".join(file.read_text() for file in ROOT.glob("tests/**/*.py"))
    assert named
    assert not named - set(re.findall(r"^(?:def )?(test_\w+)", sources, re.MULTILINE))


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings], page.name


def test_every_ending_of_a_dispatch_has_its_advice():
    page, reasons = (ROOT / "docs/troubleshooting.md").read_text(), list(Reason)
    assert not [reason for reason in reasons[1 : reasons.index(Reason.ABSENT)] if f"`{reason}`" not in page]
