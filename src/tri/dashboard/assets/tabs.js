// What each tab shows of a task.

const MOST_LOG_LINES = 4000;

const empty = (text) => html("p", { class: "empty" }, text);
const block = (text) => html("pre", {}, text);
const heading = (text) => html("h3", {}, text);

function taskLinks(ids) {
  const link = (id) => html("button", { class: "link", onclick: () => choose({ task: id }) }, id);
  const known = ids.filter((id) => store.tasks.has(id));
  return known.length > 0 && [known.slice(0, 40).map(link), known.length > 40 && `and ${known.length - 40} more`];
}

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
    Limits: `size ${spec.size}, ${duration(spec.timeout)} an attempt, ${spec.retries} ${spec.retries === 1 ? "retry" : "retries"}`,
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
      dotted(`Attempt ${attempt.number}`, attempt.evidence && attempt.outcome),
      note,
      html("p", { class: "quiet" }, dotted(attempt.engine, attempt.model, spending(attempt))),
      attempt.evidence ? block(attempt.evidence) : attempt.error && html("p", {}, attempt.error),
    )];
  });
  const others = remarks.map(({ at, what, by, text }) => [
    at, entry(null, what[0].toUpperCase() + what.slice(1), dotted(timeOfDay(at), `by ${by}`), text && block(text)),
  ]);
  const entries = [...attempts, ...others].sort((a, b) => a[0] - b[0]).map(([, element]) => element);
  return entries.length ? [entries, message && [heading("Final message"), block(message)]] : empty("It has not started.");
}

function checksTab({ checks }) {
  const check = ({ command, of, outcome, exit, output }) =>
    entry(lookOfOutcome(outcome), command, dotted(of, exit === null ? outcome : `exit ${exit}`), block(output || "(no output)"));
  return checks.length ? checks.map(check) : empty("No check has run.");
}

function diffTab(text) {
  if (!text.trim()) return empty("No changes yet.");
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  return text.trimEnd().split(/^(?=diff --git )/m).map((part) => {
    const lines = part.replace(/\n$/, "").split("\n");
    if (!part.startsWith("diff --git ")) return block(lines.join("\n"));
    const start = lines.findIndex((line) => line.startsWith("@@"));
    const body = lines.slice(start < 0 ? 1 : start);
    const tally = (sign) => body.filter((line) => line[0] === sign).length;
    const name = lines[0].replace(/^diff --git "?a\/.* "?b\/(.*?)"?$/, "$1");
    const summary = html("summary", {}, html("b", {}, name), html("ins", {}, `+${tally("+")}`), html("del", {}, `−${tally("-")}`));
    const code = html("pre", {}, body.map((line) => html("div", { class: kinds[line[0]] }, line || " ")));
    return html("details", { class: "diff", open: body.length < 400 ? "" : null }, summary, code);
  });
}

/** Follows the end of the log, unless the reader has scrolled away from it. Returns how to stop. */
function followLog(pane, id) {
  const log = html("div", { class: "log", role: "log", "aria-live": "off" });
  const note = html("p", { class: "empty" });
  let omittedSoFar = 0;
  redraw(pane, Math.random(), () => [note, log]);
  return source.followLog(id, ({ fresh, omitted, lines }) => {
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
    if (fresh || omitted) {
      omittedSoFar = omitted + (fresh ? 0 : omittedSoFar + log.childElementCount);
      fill(log);
    }
    build(log, {}, lines.map((line) => html("div", { class: kindOfLine(line) }, line || " ")));
    for (let extra = log.childElementCount - MOST_LOG_LINES; extra > 0; extra--, omittedSoFar++) log.firstChild.remove();
    note.textContent = omittedSoFar ? `${plural(omittedSoFar, "earlier line")} left out; \`tri logs\` has them all.` : "No output yet.";
    note.hidden = !omittedSoFar && log.childElementCount > 0;
    if (isAtEnd) pane.scrollTop = pane.scrollHeight;
  });
}

const kindOfLine = (line) => ({ "--- ": "section", "> ": "tool", "! ": "trouble" })[line.match(/^(---|>|!) /)?.[0]];
