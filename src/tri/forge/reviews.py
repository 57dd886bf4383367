"""A pull request's unresolved review threads, with only what people who have write access said in them."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from tri.forge.gh import Api, Denied
from tri.frozen import Frozen

_MORE = "pageInfo { hasNextPage endCursor }"
_COMMENTS = (
    "nodes { fullDatabaseId body state diffHunk viewerDidAuthor authorAssociation author { __typename login } "
    f"originalCommit {{ oid }} }} {_MORE}"
)
# Only GraphQL says whether a thread is resolved.
THREADS_QUERY = f"""
query($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{
    reviewThreads(first: 50, after: $after) {{
      nodes {{ id isResolved path diffSide originalLine originalStartLine comments(first: 20) {{ {_COMMENTS} }} }}
      {_MORE}
    }}
  }} }}
}}"""
COMMENTS_QUERY = f"""
query($id: ID!, $after: String) {{
  node(id: $id) {{ ... on PullRequestReviewThread {{ comments(first: 100, after: $after) {{ {_COMMENTS} }} }} }}
}}"""
# tri's reply ends by naming the comments that it answers. So the forge itself says what has been answered.
_ANSWERS = re.compile(r"<!-- tri: answers ([\d ]+) -->\s*\Z")


class Comment(Frozen):
    id: str
    author: str
    body: str
    is_answered: bool


class Thread(Frozen):
    first_id: str  # a reply must name the thread's first comment
    path: str
    lines: tuple[int, int] | None  # None for a whole file, or for lines that were deleted
    commit: str | None  # the one in which the lines are counted
    hunk: str
    comments: tuple[Comment, ...]

    @property
    def unanswered(self) -> list[Comment]:
        return [comment for comment in self.comments if not comment.is_answered]


class Reviews:
    def __init__(self, api: Api, number: int) -> None:
        self._api, self._number = api, number
        self._can_write: dict[str, bool] = {}

    def threads(self) -> list[Thread]:
        """Those that are unresolved and wait for an answer."""
        threads = (
            self._thread(data)
            for data in _nodes(self._threads_after(None), self._threads_after)
            if not data["isResolved"]
        )
        return [thread for thread in threads if thread and thread.unanswered]

    def reply(self, thread: Thread, answered: list[Comment], text: str) -> None:
        body = f"{text}\n\n<!-- tri: answers {' '.join(comment.id for comment in answered)} -->"
        path = f"repos/{self._api.name}/pulls/{self._number}/comments/{thread.first_id}/replies"
        self._api.send("POST", path, body=body)

    def _threads_after(self, cursor: str | None) -> Any:
        owner, _, name = self._api.name.partition("/")
        found = self._api.query(THREADS_QUERY, owner=owner, name=name, number=self._number, after=cursor)
        return found["repository"]["pullRequest"]["reviewThreads"]

    def _thread(self, data: dict[str, Any]) -> Thread | None:
        def comments_after(cursor: str) -> Any:
            return self._api.query(COMMENTS_QUERY, id=data["id"], after=cursor)["node"]["comments"]

        posted = [it for it in _nodes(data["comments"], comments_after) if it["state"] == "SUBMITTED"]  # no drafts
        if not posted:
            return None
        answered: set[str] = set()
        said = []
        for comment in posted:
            answers = _ANSWERS.search(comment["body"])
            if answers and (comment["viewerDidAuthor"] or self._counts(comment)):
                answered.update(answers[1].split())
            elif self._counts(comment):
                said.append(comment)
        comments = tuple(
            Comment(it["fullDatabaseId"], it["author"]["login"], it["body"], it["fullDatabaseId"] in answered)
            for it in said
        )
        last_line = data["originalLine"] if data["diffSide"] == "RIGHT" else None
        lines = (data["originalStartLine"] or last_line, last_line) if last_line else None
        first = posted[0]
        commit = (first["originalCommit"] or {}).get("oid")
        return Thread(first["fullDatabaseId"], data["path"], lines, commit, first["diffHunk"], comments)

    def _counts(self, comment: dict[str, Any]) -> bool:
        """Whether its author has write access. `MEMBER` and `COLLABORATOR` do not say so: those may only read."""
        author = comment["author"]
        if author is None or author["__typename"] != "User":  # a bot may have the same name as a user
            return False
        if comment["authorAssociation"] == "OWNER":
            return True
        login = author["login"]
        if login not in self._can_write:
            self._can_write[login] = self._permission(login) in ("admin", "write")
            if not self._can_write[login]:
                self._api.tell(f"ignoring the comments of {login}, who is not known to have write access")
        return self._can_write[login]

    def _permission(self, login: str) -> str:
        try:
            answer = self._api.get(f"repos/{self._api.name}/collaborators/{quote(login)}/permission")
        except Denied as denial:
            if denial.status not in (403, 404):  # 403: only those who have write access themselves may ask
                raise
            return "none"
        return str(answer["permission"])


def _nodes(page: Any, page_after: Callable[[str], Any]) -> Iterator[dict[str, Any]]:
    """Those of a GraphQL connection, from this page on."""
    yield from page["nodes"]
    while page["pageInfo"]["hasNextPage"]:
        page = page_after(page["pageInfo"]["endCursor"])
        yield from page["nodes"]
