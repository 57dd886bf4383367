// The chosen task, or run of the gate: what it is doing, its buttons and its tabs.

const TABS = ["Log", "Spec", "Attempts", "Checks", "Diff"];
const VERB_ORDER = ["approve", "retry", "steer", "revise", "skip", "kill"];
const DIFF_INTERVAL = 5000; // a running task's diff makes git read its whole tree
const panel = { subject: null, picked: null, data: null, diff: null, diffOf: "", error: "", isLoading: false, isStale: false, log: null };

const subject = () => (store.task !== null ? `task ${store.task} of ${store.run.runId}` : store.gate !== null ? `gate ${store.gate}` : null);

const chosenGate = () => store.spans.find((span) => span.kind === "gate" && span.number === store.gate);

function currentTab() {
  if (store.gate !== null) return "Checks";
  return panel.picked ?? (store.tasks.get(store.task).attempts ? "Log" : "Spec");
}

function pickTab(name) {
  panel.picked = name;
  byId("pane").scrollTop = 0;
  refreshPanel();
}

function refreshPanel() {
  drawPanel();
  loadPanel();
}

function openPanel() {
  const isOpen = subject() !== null;
  byId("overview").hidden = isOpen;
  byId("detail").hidden = !isOpen;
  if (subject() === panel.subject) return;
  Object.assign(panel, { subject: subject(), data: null, diff: null, error: "" });
  byId("pane").scrollTop = 0;
  if (!isOpen) {
    setWide(false);
    drawList();
  }
  refreshPanel();
  if (isOpen) byId("detail").scrollIntoView({ block: "nearest" }); // on a phone, the panel may be off the screen
}

/** One request at a time, and one more if anything changed meanwhile. */
async function loadPanel() {
  panel.isStale = true;
  if (panel.isLoading) return;
  panel.isLoading = true;
  while (panel.isStale && subject() && !document.hidden) {
    panel.isStale = false;
    const asked = subject();
    const loaded = await fetchPanel().catch((error) => ({ error: error.message }));
    if (asked !== subject()) continue;
    Object.assign(panel, { error: "" }, loaded);
    drawPanel();
  }
  panel.isLoading = false;
}

async function fetchPanel() {
  if (store.gate !== null) return { data: await source.gate(store.gate) };
  const { id, status, attempts } = store.tasks.get(store.task);
  const diffOf = `${status} ${attempts} ${Math.floor(Date.now() / DIFF_INTERVAL)}`;
  const isDue = currentTab() === "Diff" && (panel.diff === null || diffOf !== panel.diffOf);
  const data = await source.task(id);
  return isDue ? { data, diffOf, diff: await source.diff(id).catch((error) => ({ problem: error.message })) } : { data };
}

function drawPanel() {
  // A browser has few connections to a server, so only a log that can be seen is followed.
  const logged = store.task !== null && currentTab() === "Log" && !document.hidden ? subject() : null;
  if (logged !== (panel.log?.id ?? null)) {
    panel.log?.stop();
    panel.log = logged === null ? null : { id: logged, stop: followLog(byId("pane"), store.task) };
  }
  const allowed = store.link === "live" ? (panel.data?.actions ?? []) : [];
  taskButtons.offer(store.task, VERB_ORDER.filter((verb) => allowed.includes(verb)));
  if (!subject()) return;
  if (store.gate === null) drawTask(store.tasks.get(store.task));
  else drawGate(chosenGate());
  drawTabs(store.gate === null ? TABS : [], currentTab());
  if (currentTab() !== "Log") drawPane(currentTab());
}

function drawAbout(look, name, title, why, facts, trust) {
  redraw(byId("detail-title"), [look, name, title], () => [icon(look), html("b", {}, name), html("span", {}, title)]);
  redraw(byId("about"), [look, why, facts, trust], () => [
    html("p", { class: `state ${look}` }, html("b", {}, LOOKS[look]), " ", why),
    trust && html("p", {}, trust),
    html("p", { class: "quiet" }, facts),
  ]);
}

function drawTask(task) {
  const effort = task.attempts && dotted(task.effort, duration(task.duration), spending(task));
  drawAbout(lookOf(task), task.id, titleOf(task), whyOf(task), dotted(climbOf(task) ?? task.engine, effort), task.checked);
}

function drawGate(span) {
  const facts = dotted(duration(endOf(span) - span.start), span.tasks.length > 0 && plural(span.tasks.length, "task"));
  drawAbout(lookOfOutcome(outcomeOf(span)), "Gate", `run ${span.number}`, span.detail ?? "", facts);
}

function drawTabs(names, current) {
  const tab = (name) => {
    const attributes = { role: "tab", "aria-selected": name === current, tabindex: name === current ? 0 : -1, "data-key": name };
    return html("button", { ...attributes, onclick: () => pickTab(name) }, name);
  };
  byId("pane").setAttribute("aria-label", current);
  redraw(byId("tabs"), [names, current], () => names.map(tab));
}

function drawPane(name) {
  const { data, diff, error } = panel;
  const [shown, draw] = {
    Spec: [data && [data.spec, data.dependsOn, data.dependants], () => specTab(data)],
    Attempts: [data && [data.history, data.remarks, data.message], () => attemptsTab(data)],
    Checks: [data && [data.checks, data.review], () => [store.gate === null ? reviewOf(data.review) : gatedTasks(chosenGate()), checksTab(data)]],
    Diff: [diff, () => diffTab(diff)],
  }[name];
  const isReady = shown !== null && shown !== undefined;
  redraw(byId("pane"), [subject(), name, shown, error], () => (isReady ? draw() : empty(error || "Loading…")));
}

function setWide(isWide) {
  document.body.classList.toggle("wide", isWide);
  byId("widen").setAttribute("aria-pressed", isWide);
}

function closePanel() {
  const id = store.task;
  const hadFocus = byId("detail").contains(document.activeElement);
  choose({});
  if (hadFocus) focusRow(id);
}

byId("close").onclick = closePanel;
byId("widen").onclick = () => setWide(!document.body.classList.contains("wide"));
byId("tabs").onkeydown = (event) => {
  const step = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[event.key];
  if (!step) return;
  pickTab(TABS[(TABS.indexOf(currentTab()) + step) % TABS.length]);
  byId("tabs").querySelector("[aria-selected=true]").focus();
};
document.onvisibilitychange = refreshPanel;

on("choice", openPanel);
on("link", drawPanel);
on("change", ({ tasks }) => {
  if (!subject()) return;
  if (subject() !== panel.subject) return openPanel(); // a revision has led to a new run
  drawPanel();
  if (store.gate !== null || tasks.some((task) => task.id === store.task)) loadPanel();
});
