"""A scripted GitHub on loopback for the real `gh` to talk to, in front of a real bare repository.

    github = GitHub(project)                  # adds the remote `origin`, and gh with a dummy token
    github.checks = lambda sha: [check("tests", "failure", log="...")]
    github.comment("a.txt", 1, "Say hello", by="maintainer")
    github.trouble("POST /repos/acme/shop/pulls", 429, {"Retry-After": "1"})

Replies have the fields that tri reads, named and typed as in GitHub's published OpenAPI and GraphQL descriptions. A
page holds two items, so that every list is paged. gh speaks plain HTTP to the host `github.localhost`, and this server
is its proxy for every address.
"""

import json
import re
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

HOST = "github.localhost"
TOKEN = "dummy-forge-token-0123456789"
NAME = "acme/shop"
PAGE = 2


def check(name, conclusion="success", log="", annotations=(), app="github-actions", summary=None):
    """A check run. With no conclusion it is still running."""
    return {
        "name": name,
        "status": "completed" if conclusion else "in_progress",
        "conclusion": conclusion,
        "app": {"slug": app},
        "output": {"title": None, "summary": summary, "text": None, "annotations_count": len(annotations)},
        "log": log,
        "annotations": [
            {"path": path, "start_line": line, "end_line": line, "annotation_level": "failure", "message": message}
            for path, line, message in annotations
        ],
    }


class GitHub(ThreadingHTTPServer):
    def __init__(self, project):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.project = project
        self.pulls, self.threads, self.requests = [], [], []
        self.permissions = {"maintainer": "write", "me": "write", "stranger": "read"}
        self.checks = lambda sha: [check("tests")]
        self.statuses = lambda sha: []
        self.after = lambda request: None  # called when a request has had its effect, and before it is answered
        self._troubles, self._check_runs, self._ids = [], {}, count(5_000_000_000)
        proxy = f"http://127.0.0.1:{self.server_port}"
        project.use_tools("gh")
        project.program("to-forge", f'for last; do :; done; cd "{project.root}/forge" && exec sh -c "$last"')
        project.env |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        project.env |= {"GH_HOST": HOST, "GH_TOKEN": TOKEN, "GH_TELEMETRY": "0"}
        project.env |= {"GIT_SSH_COMMAND": "to-forge", "GIT_SSH_VARIANT": "simple"}
        self.add_remote("origin", NAME)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    # Arranging and looking

    def add_remote(self, remote, name):
        self.project.git("init", "-q", "--bare", "-b", "main", self.bare(name))
        self.project.git("remote", "add", remote, f"git@{HOST}:{name}.git")
        self.project.git("push", "-q", remote, "main")

    def bare(self, name=NAME):
        return self.project.root / "forge" / f"{name}.git"

    def tip(self, branch, name=NAME):
        asked = ["git", "-C", self.bare(name), "rev-parse", "-q", "--verify", f"refs/heads/{branch}"]
        return subprocess.run(asked, capture_output=True, text=True).stdout.strip()

    def trouble(self, request, status, headers=(), body=None):
        """Answer the next request that starts like this with an error."""
        self._troubles.append((request, status, dict(headers), body or {"message": "API rate limit exceeded"}))

    def comment(self, path, line, body, by="maintainer", resolved=False):
        """Start a review thread on the newest pull request's last commit."""
        thread = {"id": f"T{len(self.threads)}", "isResolved": resolved, "path": path, "diffSide": "RIGHT"}
        thread |= {"originalLine": line, "originalStartLine": None, "comments": []}
        self.threads.append(thread)
        self.reply(thread, body, by)
        return thread

    def reply(self, thread, body, by):
        comment = {
            "fullDatabaseId": str(next(self._ids)),
            "body": body,
            "state": "SUBMITTED",
            "diffHunk": "@@ -0,0 +1 @@",
        }
        comment |= {"author": {"__typename": "User", "login": by}, "authorAssociation": "MEMBER"}
        comment |= {
            "viewerDidAuthor": by == "me",
            "originalCommit": {"oid": self._shown(self.pulls[-1])["head"]["sha"]},
        }
        thread["comments"].append(comment)

    def writes(self):
        return [request for request in self.requests if not request.startswith(("GET", "POST /graphql"))]

    # Answering

    def answer(self, method, path, query, data):
        """(status, headers, body)"""
        for trouble in self._troubles:
            if f"{method} {path}".startswith(trouble[0]):
                self._troubles.remove(trouble)
                return trouble[1:]
        repo = f"/repos/{NAME}"
        routes = {
            "POST /graphql": lambda: (200, {}, {"data": self._graphql(data["query"], data["variables"])}),
            r"GET /repos/(\w+)/shop": lambda owner: (200, {}, {"owner": {"login": owner}, "default_branch": "main"}),
            f"GET {repo}/pulls": lambda: _paged(query, self._pulls_from(query["head"])),
            f"POST {repo}/pulls": lambda: self._open(data),
            rf"GET {repo}/pulls/(\d+)": lambda number: (200, {}, self._shown(self.pulls[int(number) - 1])),
            rf"PATCH {repo}/pulls/(\d+)": lambda number: self._update(self.pulls[int(number) - 1], data),
            rf"POST {repo}/pulls/\d+/comments/(\d+)/replies": lambda first: self._replied(first, data["body"]),
            rf"GET {repo}/commits/(\w+)/check-runs": lambda sha: _paged(query, self._checks_of(sha), "check_runs"),
            rf"GET {repo}/commits/(\w+)/status": lambda sha: _paged(query, self.statuses(sha), "statuses"),
            rf"GET {repo}/check-runs/(\d+)/annotations": lambda id: _paged(query, self._check_runs[id]["annotations"]),
            rf"GET {repo}/actions/jobs/(\d+)/logs": lambda id: (302, {"Location": f"http://logs.{HOST}/logs/{id}"}, ""),
            r"GET /logs/(\d+)": lambda id: (200, {}, self._check_runs[id]["log"]),
            rf"GET {repo}/collaborators/(\w+)/permission": self._permission,
        }
        for pattern, respond in routes.items():
            if match := re.fullmatch(pattern, f"{method} {path}"):
                return respond(*match.groups())
        return 404, {}, {"message": "Not Found"}

    def _pulls_from(self, head):
        return [self._shown(pull) for pull in reversed(self.pulls) if pull["head"] == head]

    def _shown(self, pull):
        owner, _, branch = pull["head"].partition(":")
        if pull["state"] == "open":
            pull["sha"] = self.tip(branch, f"{owner}/shop")
        url = f"https://{HOST}/{NAME}/pull/{pull['number']}"
        return pull | {"html_url": url, "base": {"ref": pull["base"]}, "head": {"ref": branch, "sha": pull["sha"]}}

    def _open(self, data):
        owner, _, branch = data["head"].partition(":")
        if not self.tip(data["base"]):
            error = {"resource": "PullRequest", "field": "base", "code": "invalid"}
        elif any(pull["state"] == "open" for pull in self._pulls_from(data["head"])):
            error = {"resource": "PullRequest", "code": "custom", "message": "A pull request already exists"}
        else:
            assert self.tip(branch, f"{owner}/shop") and len(data["body"]) <= 65_536
            self.pulls.append(data | {"number": len(self.pulls) + 1, "state": "open", "merged_at": None})
            return 201, {}, self._shown(self.pulls[-1])
        return 422, {}, {"message": "Validation Failed", "errors": [error]}

    def _update(self, pull, data):
        pull.update(data)
        return 200, {}, self._shown(pull)

    def _replied(self, first, body):
        thread = next(thread for thread in self.threads if thread["comments"][0]["fullDatabaseId"] == first)
        self.reply(thread, body, "me")
        return 201, {}, {"id": int(thread["comments"][-1]["fullDatabaseId"]), "body": body}

    def _checks_of(self, sha):
        runs = [run | {"id": next(self._ids)} for run in self.checks(sha)]
        self._check_runs |= {str(run["id"]): run for run in runs}
        return [{key: value for key, value in run.items() if key not in ("log", "annotations")} for run in runs]

    def _permission(self, login):
        if login not in self.permissions:
            return 404, {}, {"message": f"{login} is not a user"}
        return 200, {}, {"permission": self.permissions[login]}

    def _graphql(self, query, variables):
        if "reviewThreads" in query:
            threads = [thread | {"comments": _connection(thread["comments"], None)} for thread in self.threads]
            return {"repository": {"pullRequest": {"reviewThreads": _connection(threads, variables.get("after"))}}}
        if "node(" in query:
            thread = next(thread for thread in self.threads if thread["id"] == variables["id"])
            return {"node": {"comments": _connection(thread["comments"], variables["after"])}}
        name = f"{variables['owner']}/{variables['name']}"
        found = {"url": f"https://{HOST}/{name}", "nameWithOwner": name, "defaultBranchRef": {"name": "main"}}
        return {"repository": found}


def _paged(query, items, key=None):
    page = int(query.get("page", 1))
    shown = items[(page - 1) * PAGE : page * PAGE]
    headers = {"Link": f'<http://api.{HOST}/?page={page + 1}>; rel="next"'} if len(items) > page * PAGE else {}
    return 200, headers, {"total_count": len(items), key: shown} if key else shown


def _connection(items, after):
    start = int(after or 0)
    more = {"hasNextPage": len(items) > start + PAGE, "endCursor": str(start + PAGE)}
    return {"nodes": items[start : start + PAGE], "pageInfo": more}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))) or self._chunks()
        request = f"{self.command} {url.path}"
        self.server.requests.append(request)
        if url.hostname == f"api.{HOST}" and self.headers.get("Authorization") != f"token {TOKEN}":
            status, headers, body = 401, {}, {"message": "Bad credentials"}
        else:
            data = json.loads(sent) if sent else None
            status, headers, body = self.server.answer(self.command, url.path, dict(parse_qsl(url.query)), data)
        self.server.after(request)
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        kind = "text/plain" if isinstance(body, str) else "application/json; charset=utf-8"
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": kind, "Content-Length": len(payload), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = do_PATCH = respond

    def _chunks(self):
        data = b""
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                data += self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        return data

    def log_message(self, *_):
        pass
