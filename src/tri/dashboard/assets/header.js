// The run at a glance: its signal, progress, totals and what to do next.

const SIGNAL_LOOKS = { RUNNING: "running", ATTENTION: "approval", COMPLETED: "success", FAILED: "failed", FATAL: "failed" };
const BAR_ORDER = ["success", "undone", "skipped", "running", "cancelled", "failed", "blocked", "approval", "pending"];

/** The tasks that failed the run have since been skipped. */
const onlyNeedsResuming = () => store.run.hasNoFailureLeft;

function drawSignal({ signal, project, source, runId, started, stage }) {
  const [word, ...rest] = signal.split(" ");
  const look = onlyNeedsResuming() ? "approval" : SIGNAL_LOOKS[word];
  byId("signal").className = look;
  redraw(byId("signal"), [signal, look], () => [icon(look), html("b", {}, word), " ", html("span", {}, rest.join(" "))]);
  redraw(byId("project"), [project, source], () => `${project} / ${source}`);
  redraw(byId("run-id"), [runId, stage], () => dotted(`run ${runId}`, stage));
  byId("run-id").title = `Started ${new Date(started * 1000).toLocaleString()}`;
  document.title = `${signal} · ${project}`;
  redraw(byId("favicon"), look, () => void (byId("favicon").href = favicon(getComputedStyle(byId("signal")).color)));
}

function favicon(colour) {
  const picture = svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: "M8 1l8 14H0z", fill: colour }));
  return `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(picture))}`;
}

function drawTotals(run) {
  const { maxTime, maxTokens, maxCost } = run.config;
  const totals = [
    ["Elapsed", duration(run.duration), maxTime && duration(maxTime)],
    ["Tokens", tokensOf(run) ? count(tokensOf(run)) : "–", maxTokens && count(maxTokens)],
    ["Cost", knownCost(run.knownCost, run.cost !== null), maxCost && money(maxCost)],
  ];
  const total = ([name, value, limit]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value, limit && html("small", {}, ` of ${limit}`)));
  redraw(byId("totals"), totals, () => totals.map(total));
}

const segments = BAR_ORDER.map((look) => html("i", { class: look }));
fill(byId("progress"), segments);

function drawProgress() {
  const counts = Object.fromEntries(BAR_ORDER.map((look) => [look, 0]));
  for (const task of store.tasks.values()) counts[lookOf(task)]++;
  BAR_ORDER.forEach((look, place) => {
    segments[place].style.flexGrow = counts[look];
    segments[place].hidden = !counts[look];
  });
  build(byId("progress"), { "aria-valuemax": store.tasks.size, "aria-valuenow": counts.success + counts.undone + counts.skipped }, []);
  const chip = (look) => {
    const pressed = store.look === look;
    const onclick = () => setFilter({ look: pressed ? null : look });
    const attributes = { class: "plain", "aria-pressed": pressed, "data-key": look, onclick };
    return html("button", attributes, icon(look), html("b", {}, counts[look]), " ", LOOKS[look]);
  };
  redraw(byId("counts"), [counts, store.look], () => BAR_ORDER.filter((look) => counts[look] || store.look === look).map(chip));
}

function drawNext({ next, signal, phase }) {
  const wanted = !signal.startsWith("RUNNING") && !(phase === "COMPLETED" && next.startsWith("tri status"));
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(next);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  };
  redraw(byId("next"), wanted && next, () => wanted && [
    html("span", { class: "quiet" }, "Next"),
    html("code", {}, next),
    navigator.clipboard && html("button", { onclick: copy }, "Copy"),
  ]);
}

function drawNotices() {
  const { problem, detail, warnings, phase, gateDoing, pullRequest, notRun, notRunCount } = store.run;
  const lost = "The connection is lost, so this may be out of date. If it does not come back, run `tri dashboard`.";
  const notices = [
    ["approval", store.link === "lost" && lost],
    ["failed", problem],
    ["running", gateDoing && ![...store.tasks.values()].some((task) => task.why.includes(gateDoing)) && `Running ${gateDoing}`],
    [phase === "COMPLETED" || onlyNeedsResuming() ? "approval" : "failed", detail],
    ["success", pullRequest && `Pull request: ${pullRequest}`],
    ["approval", notRunCount > 0 && `Left out of this run: ${some(Object.keys(notRun), notRunCount)}. \`tri report\` says why.`],
    ...warnings.map((warning) => ["approval", warning]),
  ].filter(([, text]) => text);
  redraw(byId("notices"), notices, () => notices.map(([look, text]) => html("p", { class: look }, text)));
}

function drawLink() {
  const label = { connecting: "", live: isOver() ? "Ended" : "Live", lost: "Reconnecting", report: "Report" }[store.link];
  byId("link").className = label.toLowerCase();
  redraw(byId("link"), label, () => label);
  drawNotices();
  runButtons.offer("run", store.link === "live" ? store.run.actions : []);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

byId("theme").onclick = switchTheme;
on("link", drawLink);
on("filter", drawProgress);
on("change", ({ run }) => {
  drawSignal(run);
  drawTotals(run);
  drawProgress();
  drawNext(run);
  drawLink();
});
