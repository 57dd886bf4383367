"""The dashboard's process and its API, without a browser."""

import json
import socket
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

import psutil

ROUTES = "", *(f"api/{name}" for name in ("signal", "digest", "status", "state", "events", "task/a", "log/a", "diff/a"))


def token_of(url):
    return parse_qs(urlsplit(url).query)["token"][0]


def ask(url, route, body=None, token=True, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    query = f"?token={token_of(url) if token is True else token}" if token else ""
    connection.request("POST" if body else "GET", f"/{route}{query}", body, headers)
    return connection.getresponse()


def text(url, route, **options):
    return ask(url, route, **options).read().decode()


def test_only_the_tokens_holder_is_answered(project, dispatch):
    project.task("a", "hold; echo a >a.txt")
    run = dispatch()
    url, token, port = run.url, token_of(run.url), urlsplit(run.url).port
    project.wait_held("a")
    kill = json.dumps({"verb": "kill"})

    for route, body in [*((route, None) for route in ROUTES), ("api/task/a", kill)]:
        assert ask(url, route, body, token=None).status == 401
        assert ask(url, route, body, token="%C3%A9" + token).status == 401
        assert ask(url, route, body, Host=f"localhost.example:{port}").status == 403
        assert ask(url, route, body, Origin="http://127.0.0.1:1").status == 403
        assert ask(url, route, body, Origin="null").status == 403
    for route in ROUTES:
        response = ask(url, route, token=None, Authorization=f"Bearer {token}", Host=f"localhost:{port}")
        assert response.status == 200
        assert not [name for name, _ in response.getheaders() if name.lower().startswith("access-control")]
        response.close()

    project.wait_signal("active=1")
    assert text(url, "api/signal") == "RUNNING 0/1 0% active=1\n"
    assert text(url, "api/digest") == project.digest
    assert f"http://127.0.0.1:{port}/\n" in text(url, "api/status")
    assert f"http://127.0.0.1:{port}/\n" in (project.run_folder / "status.txt").read_text()
    assert json.loads(text(url, "api/task/a"))["actions"] == ["steer", "kill", "skip"]
    assert [ask(url, route).status for route in ("api/task/b", "api/gate/1", "api/gate/x")] == [404] * 3
    for body in ("{", "[]", '{"verb": "stop"}', '{"verb": "steer", "text": 1}'):
        assert ask(url, "api/task/a", body).status == 400
    refused = ask(url, "api/task/a", '{"verb": "retry"}')
    assert (refused.status, refused.read()) == (409, b"cannot retry a: it has not failed (it is running)\n")

    [server] = [process for process in project.processes() if "tri.dashboard" in (process.info["cmdline"] or ())]
    assert server not in psutil.Process(run.pid).children(recursive=True)
    assert {connection.laddr.ip for connection in server.net_connections()} == {"127.0.0.1"}
    assert token not in str([server.cmdline(), server.environ()])
    assert not [file for file in project.tasks.rglob("*") if file.is_file() and token.encode() in file.read_bytes()]

    project.release("a")
    run.finish()
    project.assert_nothing_left()
    assert not [*project.tasks.rglob(".port-*"), *project.tasks.rglob(".dashboard")]


def test_a_browser_opens_only_on_a_desktop(project):
    project.task("a", run="true")
    project.program("browse", 'echo "$1" >>"$BOX/opened"')
    desktop = {"BROWSER": "browse", "DISPLAY": ":0"}

    imports = project.dispatch(env=desktop | {"CI": "1", "PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "tri.runtime.dispatcher" in imports
    assert not [name for name in ("dashboard", "starlette", "uvicorn") if name in imports]
    assert "dashboard" not in project.dispatch("--no-open", env=desktop).text

    run = project.dispatch(env=desktop)
    url = project.wait_until(lambda: project.note("opened")).strip()
    assert f"dashboard: {url}\n" in run.err
    assert text(url, "api/signal").startswith("COMPLETED 1/1")


def test_a_past_run_takes_the_port_of_its_folders_last_dashboard_but_no_other(project):
    project.task("a", run="exit 7")
    project.dispatch(exit=3)
    first = project.tri("dashboard", "--json").json["url"]
    assert json.loads(text(first, "api/state"))["tasks"][0]["error"] == "exit: code 7"

    second = project.tri("dashboard", "tasks", "--port", str(urlsplit(first).port)).out.strip()
    assert (ask(second, "api/signal").status, ask(first, "api/signal").status) == (200, 401)

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"cannot use port {port}: address already in use" in project.tri("dashboard", "--port", port, exit=2).err

    with open(project.run_folder / "journal.jsonl", "a") as journal:
        journal.write("not an event\n")
    state = json.loads(text(second, "api/state"))
    assert "this line is damaged" in state["run"]["problem"]
    assert state["tasks"][0]["status"] == "failed"
