"""A protocol's Markdown report as a tree that the page turns into elements, so that no text is ever read as HTML."""

from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from tri.runs import layout
from tri.text import printable

Node = str | list["Node"]  # text; or an element, as its tag followed by its children
_PARSER = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])  # addresses stay text


def report_of(run: Path) -> Node:
    return _node(SyntaxTreeNode(_PARSER.parse(printable(layout.read(run, layout.REPORT)))))


def _node(node: SyntaxTreeNode) -> Node:
    match node.type:
        case "text":
            return node.content
        case "softbreak":
            return " "
        case "code_inline":
            return ["code", node.content]
        case "fence" | "code_block":
            return ["pre", node.content]
        case "root":
            tag = "div"
        case "inline":
            tag = "span"
        case _:
            tag = node.tag
    return [tag, *map(_node, node.children)]
