// Every task in a list, with its time, tokens and cost, and the same by engine.

const PAGE = 100;
const groupOf = (task) => (task.doubt ? "doubt" : lookOf(task));
const ORDERS = {
  Status: (task) => URGENCY.indexOf(groupOf(task)),
  Time: (task) => -task.duration,
  Tokens: (task) => -tokensOf(task),
  Cost: (task) => -(task.cost ?? 0),
};
/** In order of status, the list has these parts: what needs the reader first, and what has landed last. */
const GROUPS = {
  failed: "Needs you",
  approval: "Needs you",
  running: "At work",
  cancelled: "Waiting",
  blocked: "Waiting",
  pending: "Waiting",
  undone: "Left out",
  skipped: "Left out",
  doubt: "Done, with little to show that it works",
  success: "Done",
};
const URGENCY = Object.keys(GROUPS);
const list = { order: "Status", limit: PAGE, ids: [], rows: new Map() };

function rowFor(task) {
  if (!list.rows.has(task.id)) list.rows.set(task.id, html("button", { "data-task": task.id }));
  const row = list.rows.get(task.id);
  const look = lookOf(task);
  const why = dotted(task.retryCount && look !== "running" && retries(task.retryCount), climbOf(task), look !== "success" || task.note ? whyOf(task) : task.checked);
  const figures = [task.attempts ? duration(task.duration) : "", tokensOf(task) ? count(tokensOf(task)) : "", money(task.cost)];
  row.className = `row columns ${look}`;
  redraw(row, [look, task.title, why, figures], () => [
    html("span", { class: "name" }, icon(look), html("b", {}, task.id), html("span", {}, titleOf(task))),
    figures.map((figure) => html("span", { class: "figure" }, figure)),
    why && html("span", { class: "why" }, why),
  ]);
  return row;
}

function drawList() {
  const key = ORDERS[list.order];
  const tasks = [...store.tasks.values()].filter(matches).sort((a, b) => key(a) - key(b));
  list.ids = tasks.map((task) => task.id);
  if (byId("overview").hidden) return;
  const container = byId("tasks");
  const rows = tasks.slice(0, list.limit).map(rowFor);
  const focused = rows.includes(document.activeElement) && document.activeElement;
  const wanted = new Set(rows);
  for (const row of [...container.children]) if (!wanted.has(row)) row.remove();
  rows.forEach((row, place) => {
    if (container.children[place] !== row) container.insertBefore(row, container.children[place] ?? null);
    const group = GROUPS[groupOf(tasks[place])];
    const startsGroup = list.order === "Status" && (place === 0 || GROUPS[groupOf(tasks[place - 1])] !== group);
    if (startsGroup) row.dataset.group = group;
    else delete row.dataset.group;
    row.tabIndex = row === (focused || rows[0]) ? 0 : -1;
  });
  if (focused) focused.focus({ preventScroll: true });

  const rest = tasks.length - rows.length;
  const none = store.tasks.size ? "No task matches." : "No tasks yet.";
  const showMore = () => {
    list.limit *= 3;
    drawList();
  };
  redraw(byId("more"), [rest, tasks.length > 0, none], () => [
    rest > 0 && html("button", { onclick: showMore, "data-key": "more" }, `Show more (${rest.toLocaleString("en")})`),
    !tasks.length && html("p", { class: "empty" }, none),
  ]);
  redraw(byId("columns"), list.order, () => Object.keys(ORDERS).map(columnHeading));
  drawEngines();
}

function columnHeading(order) {
  const onclick = () => {
    list.order = order;
    drawList();
  };
  return html("button", { class: "plain", "aria-pressed": list.order === order, "data-key": order, title: "Sort", onclick }, order);
}

function drawEngines() {
  const engines = new Map();
  for (const task of store.tasks.values()) {
    if (!engines.has(task.engine)) engines.set(task.engine, { tasks: 0, input: 0, cached: 0, output: 0, cost: 0, isWhole: true });
    engines.get(task.engine).tasks++;
  }
  for (const [name, spent] of Object.entries(store.run.engines)) {
    engines.set(name, { tasks: engines.get(name)?.tasks ?? 0, ...spent });
  }
  const rows = [...engines].map(([name, { tasks, input, cached, output, cost, isWhole }]) => [
    name,
    tasks.toLocaleString("en"),
    ...[input, cached, output].map((tokens) => (input + output ? count(tokens) : "–")),
    knownCost(cost, isWhole),
  ]);
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const quota = ([name, left]) => html("tr", {}, html("th", { colspan: 6 }, `${name}: ${left}`));
  redraw(byId("engines"), [rows, store.run.quotaLeft], () => [
    line("th", ["Engine", "Tasks", "Input", "Cached", "Output", "Cost"]),
    rows.map((cells) => line("td", cells)),
    Object.entries(store.run.quotaLeft).map(quota),
  ]);
}

function focusRow(id) {
  const row = list.rows.get(id);
  (row?.isConnected ? row : byId("tasks").firstChild)?.focus();
}

byId("tasks").onclick = (event) => {
  const row = event.target.closest(".row");
  if (!row) return;
  choose({ task: row.dataset.task });
  byId("detail-title").focus();
};
byId("tasks").onkeydown = (event) => {
  const { nextSibling, previousSibling, parentNode } = event.target;
  const row = { ArrowDown: nextSibling, ArrowUp: previousSibling, Home: parentNode.firstChild, End: parentNode.lastChild }[event.key];
  if (row) event.preventDefault();
  row?.focus();
};
byId("filter").oninput = (event) => setFilter({ text: event.target.value.trim().toLowerCase() });
byId("filter").onkeydown = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  focusRow();
};

on("change", drawList);
on("filter", drawList);
