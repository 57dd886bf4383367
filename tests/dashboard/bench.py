"""Times the dashboard against real runs: `python tests/dashboard/bench.py [TASKS...]`."""

import json
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import yaml
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.project import Project

WIDTH, SAMPLES = 25, 20
# Notes when the frame after each change to a task's node has been painted.
WATCH = """
const afterPaint = (note) => requestAnimationFrame(() => setTimeout(note));
addEventListener("DOMContentLoaded", () => afterPaint(() => (window.drawn = performance.now())));
window.painted = {};
new MutationObserver((changes) => changes.forEach(({ target }) => {
    if (target.matches(".node.success")) afterPaint(() => (painted[target.dataset.task] ??= Date.now()));
})).observe(document, { subtree: true, attributeFilter: ["class"] });
"""
PAN = """async () => {
    const frame = () => new Promise(requestAnimationFrame), start = await frame();
    for (let step = 0; step < 60; step++, await frame()) document.getElementById("viewport").scrollBy(4, 2);
    return 60000 / (performance.now() - start);
}"""


def measure(browser, project, size):
    """The first tasks wait to be let go; then all run as fast as they can, until those after the samples wait again."""
    tasks = [
        {
            "id": f"T{n}",
            "run": "hold start; sleep 0.3" if n < min(size - 1, WIDTH * 2) else "hold end",
            "depends_on": [f"T{n - WIDTH}", f"T{n - WIDTH - n % WIDTH + (n + 1) % WIDTH}"] if n >= WIDTH else [],
        }
        for n in range(size)
    ]
    project.write({"tasks/all.yaml": yaml.safe_dump({"tasks": tasks})})
    run = project.start("--parallel", "--port", "0")
    url = project.wait_until(lambda: re.search(r"http\S+", run.err))[0]
    project.wait_held("start")
    page, paints = browser.new_page(viewport={"width": 1440, "height": 900}, bypass_csp=True), []
    page.add_init_script(WATCH)
    for _ in range(6):
        page.goto(url)
        paints.append(page.wait_for_function("window.drawn").json_value())
    project.release("start")
    page.wait_for_function(f"Object.keys(painted).length >= {min(size - 1, SAMPLES)}")
    painted = page.evaluate("painted")
    entries = map(json.loads, (project.run_folder / "journal.jsonl").read_text().split("\n")[1:-1])
    ended = {entry["data"]["task"]: entry["at"] for entry in entries if entry["event"] == "AttemptEnded"}
    delays = [at - 1000 * ended[task] for task, at in painted.items()]
    page.keyboard.type("+++")
    print(
        f"{size} tasks: first paint {statistics.median(paints[1:]):.0f} ms, update {statistics.median(delays):.0f} ms "
        f"(worst {max(delays):.0f}), panning {page.evaluate(PAN):.0f} frames/s"
    )
    page.close()


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for size in map(int, sys.argv[1:] or (5, 500, 5000)):
            with tempfile.TemporaryDirectory() as root, Project(Path(root)) as project:
                measure(chromium, project, size)
