// A lane for each slot, for the gate, and for each engine that was paused.

const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400];
const MARK_WIDTH = 64; // of a label such as "12m 30s"
const timeline = { length: 0, step: 0, width: byId("axis").offsetWidth, lanes: new Map(), bars: [], now: html("i", { class: "now" }) };

const endOf = (span) => Math.min(span.end ?? Infinity, isOver() || span.end === null ? store.run.duration : Infinity);
const outcomeOf = (span) => span.outcome ?? (isOver() && store.tasks.get(span.task)?.status !== "running" ? "interrupted" : null);
const share = (seconds) => `${(100 * Math.min(seconds, timeline.length)) / timeline.length}%`;

function laneFor({ kind, lane = "" }) {
  const name = { attempt: `slot ${lane}`, gate: "gate", pause: lane }[kind];
  const key = `${kind} ${lane}`;
  if (!timeline.lanes.has(key)) {
    const track = html("div", { class: "track" });
    const order = kind === "attempt" ? lane : kind === "gate" ? -1 : -2;
    byId("lanes").append(html("div", { class: "lane", style: { order } }, html("span", { title: name }, name), track));
    timeline.lanes.set(key, track);
    byId("lanes").classList.toggle("thin", timeline.lanes.size > 9);
  }
  return timeline.lanes.get(key);
}

function drawSpan(span) {
  const bar = (timeline.bars[span.index] ??= laneFor(span).appendChild(html("div", { "data-span": span.index })));
  const look = span.kind === "pause" ? "approval" : lookOfOutcome(outcomeOf(span));
  const task = store.tasks.get(span.task);
  const isChosen = span.kind === "gate" ? span.number === store.gate : span.task === store.task;
  const seconds = Math.max(0, Math.min(endOf(span), timeline.length) - span.start);
  const label = { attempt: span.isReview ? `review of ${span.task}` : span.task, gate: some(span.tasks ?? []) || "gate", pause: span.outcome }[span.kind];
  bar.className = `span ${look}${span.early ? " early" : ""}${isChosen ? " chosen" : ""}${task && !matches(task) ? " dim" : ""}`;
  Object.assign(bar.style, { left: share(span.start), width: share(seconds) });
  const room = (seconds / timeline.length) * timeline.width;
  const [hasIcon, hasLabel] = [room > 20, room > 26 + Math.min(label.length, 9) * 6];
  const isCut = hasLabel && span.kind === "attempt" && textWidth(label, "500 11px") > room - 24;
  const shown = isCut ? fitId(label.replace(span.task, (id) => timeline.labels.get(id) ?? id), room - 24, "500 11px") : hasLabel && label;
  redraw(bar, [hasIcon && look, shown], () => [hasIcon && icon(look), shown && html("span", {}, shown)]);
}

/** A live run's axis grows in steps, so that the bars stay put in between. Returns whether it changed. */
function drawAxis() {
  const elapsed = Math.max(store.run.duration, 0.1);
  const length = isOver() ? elapsed : 10 * 1.25 ** Math.max(0, Math.ceil(Math.log((elapsed + 1) / 10) / Math.log(1.25)));
  const most = Math.max(1, Math.min(8, Math.floor(timeline.width / MARK_WIDTH)));
  const step = TICKS.find((tick) => length / tick <= most) ?? length / most;
  if (length === timeline.length && step === timeline.step) return false;
  Object.assign(timeline, { length, step });
  const lastMark = Math.max(0, length * (1 - (0.8 * MARK_WIDTH) / timeline.width));
  const marks = Array.from({ length: Math.floor(lastMark / step) + 1 }, (_, index) => index * step);
  fill(byId("axis"), marks.map((mark) => html("span", { style: { left: share(mark) } }, duration(mark))), timeline.now);
  byId("lanes").style.setProperty("--step", share(step));
  return true;
}

function spanTip(span) {
  const name = { attempt: span.task, gate: "Gate", pause: span.lane }[span.kind];
  const what = { attempt: dotted(`attempt ${span.number}`, span.isReview && "review"), gate: `run ${span.number}`, pause: "paused" }[span.kind];
  return [
    html("div", { class: "name" }, html("b", {}, name), what),
    html("div", {}, span.detail || outcomeOf(span) || "running"),
    span.early && html("div", {}, startedEarly(span.early)),
    html("div", { class: "quiet" }, dotted(`${duration(endOf(span) - span.start)}, from ${duration(span.start)}`, some(span.tasks ?? []))),
  ];
}

byId("lanes").onclick = (event) => {
  const span = store.spans[event.target.closest(".span")?.dataset.span];
  if (span?.kind === "gate") choose({ gate: span.number });
  else if (store.tasks.has(span?.task)) choose({ task: span.task });
};
explainOnHover(byId("lanes"), ".span", (bar) => spanTip(store.spans[bar.dataset.span]));
fill(
  byId("timeline-key"),
  Object.entries({ success: "passed", running: "running", failed: "failed", cancelled: "interrupted", approval: "paused", "pending early": "early start" }).map(
    ([look, name]) => html("span", { class: "key" }, html("i", { class: `span ${look}` }), name),
  ),
);

on("plan", () => {
  Object.assign(timeline, { lanes: new Map(), bars: [], labels: fitIds([...store.tasks.keys()], 140, "500 11px") });
  fill(byId("lanes"));
  const slots = Math.min(store.run.config.concurrency, store.tasks.size, 8);
  for (let lane = 1; lane <= slots; lane++) laneFor({ kind: "attempt", lane });
  if (store.run.config.gate !== "off") laneFor({ kind: "gate" });
});
on("change", ({ spans }) => {
  const everything = drawAxis() || store.look || store.text;
  (everything ? store.spans : [...spans, ...store.spans.filter((span) => span.end === null)]).forEach(drawSpan);
  timeline.now.hidden = isOver();
  timeline.now.style.left = share(store.run.duration);
});
new ResizeObserver(([{ contentRect }]) => {
  if (Math.abs(contentRect.width - timeline.width) < 20) return;
  timeline.width = contentRect.width;
  drawAxis();
  store.spans.forEach(drawSpan);
}).observe(byId("axis"));
on("choice", () => store.spans.forEach(drawSpan));
on("filter", () => store.spans.forEach(drawSpan));
