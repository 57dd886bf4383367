// What each tab shows of a task.

const MOST_LOG_LINES = 4000;

const empty = (text) => html("p", { class: "empty" }, text);
const block = (text) => html("pre", {}, text);
const heading = (text) => html("h3", {}, text);

function taskLinks(ids) {
  const link = (id) => html("button", { class: "link", onclick: () => choose({ task: id }) }, id);
  const known = ids.filter((id) => store.tasks.has(id));
  return known.length > 0 && known.map(link);
}

const gatedTasks = ({ tasks }) => tasks.length > 0 && html("dl", {}, html("dt", {}, "Tasks"), html("dd", {}, taskLinks(tasks)));

function specTab({ spec, dependsOn, dependants, file }) {
  const codes = (items) => items.length > 0 && items.map((item) => html("code", {}, item));
  const facts = Object.entries({
    File: file,
    Needs: taskLinks(dependsOn),
    "Needed by": taskLinks(dependants),
    "Never with": taskLinks(spec.conflictsWith),
    Runs: spec.run && codes([spec.run]),
    Verify: codes(spec.verify),
    "May change": spec.readonly ? "nothing" : codes(spec.files),
    Model: spec.model,
    Limits: `size ${spec.size}, ${duration(spec.timeout)} an attempt, ${retries(spec.retries)}`,
  }).filter(([, value]) => value);
  return [html("dl", {}, facts.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])), spec.prompt && block(spec.prompt)];
}

function entry(look, name, note, ...body) {
  const head = html("div", { class: "name" }, look && icon(look), html("b", {}, name), html("span", { class: "quiet" }, note));
  return html("article", {}, head, body);
}

function attemptsTab({ history, remarks, message }) {
  const attempts = history.map((attempt) => {
    const note = dotted(timeOfDay(attempt.at), attempt.duration !== null && duration(attempt.duration), `slot ${attempt.slot}`);
    return [attempt.at, entry(
      lookOfOutcome(attempt.outcome),
      dotted(`Attempt ${attempt.number}`, ...new Set([attempt.isReview && "review", attempt.evidence && attempt.outcome])),
      note,
      html("p", { class: "quiet" }, dotted(attempt.engine, attempt.model, spending(attempt))),
      attempt.early.length > 0 && html("p", {}, startedEarly(attempt.early)),
      attempt.isRecheck && html("p", {}, "No builder ran: its work was moved onto newer code, and checked again."),
      attempt.denied.map((denial) => html("p", {}, `Denied: ${denial}`)),
      attempt.evidence ? block(attempt.evidence) : attempt.error && html("p", {}, attempt.error),
    )];
  });
  const others = remarks.map(({ at, what, by, text }) => [
    at, entry(null, what[0].toUpperCase() + what.slice(1), dotted(timeOfDay(at), `by ${by}`), text && block(text)),
  ]);
  const entries = [...attempts, ...others].sort((a, b) => a[0] - b[0]).map(([, element]) => element);
  return entries.length ? [entries, message && [heading("Final message"), block(message)]] : empty("It has not started.");
}

function reviewOf({ concerns, findings }) {
  const looks = { blocking: "failed", remark: "approval", overruled: "skipped" };
  return [
    findings.map(({ kind, text }) => entry(looks[kind], "Reviewer", kind, html("p", {}, text))),
    concerns.length > 0 && entry(null, "It touches what judges it", "", block(concerns.join("\n"))),
  ];
}

function checksTab({ checks }) {
  const check = ({ command, of, outcome, exit, output }) =>
    entry(outcome === "proof" ? null : lookOfOutcome(outcome), command, dotted(of, exit !== null ? `exit ${exit}` : outcome === "timeout" ? "timed out" : outcome), block(output || "(no output)"));
  return checks.length ? checks.map(check) : empty("No check has run.");
}

function diffTab({ problem, files, omitted }) {
  if (problem || !files.length) return empty(problem ?? "No changes yet.");
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const file = ({ name, added, removed, text, isCut }) => {
    const lines = text ? text.split("\n") : [];
    const summary = html("summary", {}, html("b", {}, name), html("ins", {}, `+${added}`), html("del", {}, `−${removed}`));
    const code = html("pre", {}, lines.map((line) => html("div", { class: kinds[line[0]] }, line || " ")));
    const rest = isCut && empty("The rest is left out; `tri diff` shows it.");
    return html("details", { class: "diff", open: lines.length < 400 && !isCut ? "" : null }, summary, code, rest);
  };
  return [files.map(file), omitted > 0 && empty(`And ${plural(omitted, "more file")}; \`tri diff\` shows them.`)];
}

/** Keeps a pane at its end while it grows or is resized, unless the reader has scrolled up. */
function stickToEnd(pane) {
  let [sticks, top] = [true, 0];
  const follow = () => sticks && (pane.scrollTop = pane.scrollHeight);
  const resizing = new ResizeObserver(follow);
  resizing.observe(pane);
  pane.onscroll = () => {
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
    sticks = isAtEnd || (sticks && pane.scrollTop >= top);
    top = pane.scrollTop;
  };
  return { follow, stop: () => resizing.disconnect() };
}

/** Returns how to stop. */
function followLog(pane, id) {
  const log = html("div", { class: "log", role: "log", "aria-live": "off" });
  const note = html("p", { class: "empty" });
  let [omittedSoFar, lastMessage] = [0, ""];
  redraw(pane, Math.random(), () => [note, log]);
  const end = stickToEnd(pane);
  const stopReading = source.followLog(id, (message) => {
    const { fresh, omitted, lines } = message;
    if (fresh && JSON.stringify(message) === lastMessage) return; // a page that polls is sent the whole log each time
    lastMessage = JSON.stringify(message);
    if (fresh || omitted) {
      omittedSoFar = omitted + (fresh ? 0 : omittedSoFar + log.childElementCount);
      fill(log);
    }
    build(log, {}, lines.map((line) => html("div", { class: kindOfLine(line) }, line || " ")));
    for (let extra = log.childElementCount - MOST_LOG_LINES; extra > 0; extra--, omittedSoFar++) log.firstChild.remove();
    note.textContent = omittedSoFar ? `${plural(omittedSoFar, "earlier line")} left out; \`tri logs\` has them all.` : "No output yet.";
    note.hidden = !omittedSoFar && log.childElementCount > 0;
    end.follow();
  });
  return () => {
    stopReading();
    end.stop();
  };
}

const kindOfLine = (line) => ({ "--- ": "section", "> ": "tool", "! ": "trouble" })[line.match(/^(---|>|!) /)?.[0]];
