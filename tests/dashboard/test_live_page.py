"""The page in Chromium, following a real run."""

import re
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from playwright.sync_api import expect
from support.page import node, press, tab

MARKUP = "</script><img src=x onerror=alert(1)><b>bold</b>"
SECRET = "sk-not-a-real-key-0123456789"


def test_a_run_is_watched_and_steered_to_its_end(project, dispatch, page):
    project.configure(gate=["echo the gate is green"])
    script = f"echo '{MARKUP}' | tee a.txt; echo key $MY_TOKEN; hold a1; echo later; hold a2"
    project.task("a", script, title=MARKUP, verify="echo checked it")
    project.task("b", "hold; echo b >b.txt")
    project.task("c", depends_on=["a", "b"], approval="required")
    project.task("d", "hold")
    run = dispatch("--parallel", env={"MY_TOKEN": SECRET})
    page.goto(run.url)
    expect(page.locator("#signal")).to_have_text("RUNNING 0/4 0% active=3")
    expect(page.locator("#critical")).to_have_text("critical path, 2 tasks")

    node(page, "a, running").click()
    log = page.get_by_role("log")
    expect(log).to_contain_text(f"{MARKUP}key [redacted]")
    project.release("a1")
    expect(log).to_contain_text("later")
    expect(tab(page, "Diff")).to_contain_text(f"+{MARKUP}")
    expect(tab(page, "Spec")).to_contain_text(script)
    expect(page.locator("#detail-title")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0

    press(page, "Steer")
    page.keyboard.type("just 1 thing: jk/")  # these are also the page's own keys
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reply")).to_have_text("steered a")
    project.wait_until(lambda: "just 1 thing: jk/" in project.prompts("a")[-1])
    expect(tab(page, "Attempts")).to_contain_text(re.compile(r"Attempt 1.*Steered.*\(dashboard\)just 1.*Attempt 2"))
    project.release("a2")
    expect(tab(page, "Checks")).to_contain_text(re.compile("exit 0the gate is green.*attempt 2 · exit 0checked it"))

    node(page, "b, running").click()
    expect(tab(page, "Diff")).to_have_text("No changes yet.")
    press(page, "Kill")
    press(page, "Kill it")
    expect(node(page, "c, blocked")).to_be_visible()
    expect(page.locator("#signal")).to_contain_text("ATTENTION b failed:killed")
    project.release("b")
    press(page, "Retry")

    node(page, "c, needs approval").click()
    press(page, "Approve")
    expect(node(page, "c, success")).to_be_visible()

    node(page, "d, running").click()
    press(page, "Skip")
    press(page, "Skip it")
    run.finish()
    expect(page.locator("#signal")).to_have_text(project.signal)
    expect(page.locator("#counts")).to_have_text("3 success1 skipped")
    expect(page.locator("#actions")).to_have_text("Retry")
    assert project.landed() == ["a", "b", "c"]
    assert [page.locator(f".track .span.{look}").count() for look in ("running", "failed", "cancelled")] == [0, 0, 3]

    page.reload()
    expect(page.locator("#detail-title")).to_contain_text("Task d")
    page.go_back()
    expect(page.locator("#overview")).to_be_visible()
    for lease in project.tasks.rglob(".port-*"):  # else the server waits for the page to come back
        lease.unlink()
    project.assert_nothing_left()


class Tunnel:
    """Forwards a port to the dashboard's, as SSH would, and can drop its connections."""

    def __init__(self, url):
        self.target, self.is_up, self.sockets = ("127.0.0.1", urlsplit(url).port), True, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self.target[1]}/", f":{self.listener.getsockname()[1]}/")
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self.listener.accept()[0]:
                if not self.is_up:
                    near.close()
                    continue
                far = socket.create_connection(self.target)
                self.sockets += near, far
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def drop(self):
        self.is_up = False
        for end in self.sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def test_the_page_catches_up_after_a_lost_connection_and_a_dead_dispatcher(project, dispatch, page):
    project.task("a", "echo first; hold; echo second; echo a >a.txt")
    project.task("b", "hold; echo b >b.txt", depends_on=["a"])
    run = dispatch()
    tunnel = Tunnel(run.url)
    page.goto(f"{tunnel.url}#task=a")
    expect(page.get_by_role("log")).to_contain_text("first")

    tunnel.drop()
    expect(page.locator("#notices")).to_contain_text("The connection is lost")
    project.release("a")
    project.wait_held("b")
    expect(node(page, "a, running")).to_be_visible()
    tunnel.is_up = True
    expect(node(page, "b, running")).to_be_visible()
    expect(page.get_by_role("log")).to_have_text("--- attempt 1 (sh)firstsecond")
    expect(page.locator("#notices")).to_be_empty()

    run.kill()
    expect(page.locator("#signal")).to_contain_text("FATAL dispatcher_died")
    expect(page.locator("#next code")).to_have_text("tri dispatch tasks --resume")
    project.task("c", depends_on=["b"])
    project.release("b")
    project.dispatch("--resume")
    expect(page.locator("#signal")).to_contain_text("COMPLETED 3/3")
    expect(node(page, "c, success")).to_be_visible()
    tunnel.drop()
    tunnel.listener.close()
