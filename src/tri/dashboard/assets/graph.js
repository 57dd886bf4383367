// The dependency graph. It is laid out when the plan changes; after that only the tasks that changed are touched.

const MOST_LINES = 12000; // more would only be a blur; the chosen task still shows its own
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const graph = { shape: "", drawing: null, nodes: new Map(), near: new Set(), focus: svg("path", { class: "edges chosen" }) };

function drawGraph() {
  const tasks = [...store.tasks.values()];
  const { criticalPath, rounds } = store.plan;
  const shape = JSON.stringify([viewport.room, store.plan, tasks.map((task) => [task.id, task.title, task.dependsOn])]);
  if (shape === graph.shape) return;
  const drawing = layOut(tasks, rounds, viewport.room);
  const path = criticalPath.length > 1 && criticalPath.length < tasks.length ? criticalPath : []; // else it singles out nothing
  // A line that meets a folded block's frame does not say which of its tasks it means, so it is drawn apart.
  const isFolded = (id) => drawing.boxes.get(id).block?.folds > 1;
  const isExact = (pair) => !pair.some(isFolded);
  const linesFor = (pairs) => [...new Set(pairs.map((pair) => drawing.edge(...pair)))].slice(0, MOST_LINES);
  const pairs = tasks.flatMap((task) => task.dependsOn.map((need) => [need, task.id]));
  const lines = [...drawing.sequence, ...linesFor(pairs.filter(isExact))];
  const bundled = linesFor(pairs.filter((pair) => !isExact(pair)));
  const critical = linesFor(path.slice(1).map((id, place) => [path[place], id]).filter(isExact));
  const labels = fitIds(tasks.map((task) => task.id), drawing.node.width - (drawing.node === CARD ? 38 : 30), "600 12px");
  const nodes = new Map(tasks.map((task, index) => [task.id, newNode(task, labels.get(task.id), index, drawing)]));
  Object.assign(graph, { shape, drawing, nodes, critical: new Set(path.some(isFolded) ? path : []) });
  fill(
    viewport.picture,
    drawing.frames.map(frameOf),
    svg("path", { class: lines.length > 150 ? "edges many" : "edges", d: lines.join("") }),
    svg("path", { class: "edges bundled", d: bundled.join("") }),
    svg("path", { class: "edges critical", d: critical.join("") }),
    graph.focus,
    [...nodes.values()].map((node) => node.group),
  );
  viewport.picture.classList.toggle("cards", drawing.node === CARD);
  viewport.show(drawing);
  byId("graph-title").textContent = rounds.length ? "Rounds" : "Graph";
  fill(byId("critical"), path.length > 0 && [html("i"), `critical path, ${plural(path.length, "task")}`]);
  byId("bundled").hidden = !bundled.length;
  markChosenNode();
}

function frameOf({ x, y, width, height, caption }) {
  const text = caption && svg("text", { x: x + FRAME + 2, y: y + CAPTION - 2 }, fitText(caption, width - 2 * FRAME, "600 12px"));
  return svg("g", { class: "frame" }, svg("rect", { x, y, width, height, rx: 10 }), text);
}

function newNode(task, label, index, { node, boxes }) {
  const { x, y } = boxes.get(task.id);
  const { width, height } = node;
  const isCard = node === CARD;
  const symbol = svg("use", isCard ? { x: 11, y: 10, width: 14, height: 14 } : { x: 6, y: 5, width: 14, height: 14 });
  const name = svg("text", { class: "id", x: isCard ? 31 : 25, y: isCard ? 21.5 : 16.3 }, label);
  const title = isCard && svg("text", { x: 11, y: 39.5 }, fitText(titleOf(task), width - 18, "12px"));
  const facts = isCard && svg("text", { class: "facts", x: 11, y: titleOf(task) ? 56 : 47 });
  const attributes = { id: `node-${index}`, role: "option", "data-task": task.id, transform: `translate(${x} ${y})` };
  const group = svg("g", attributes, svg("rect", { width, height, rx: isCard ? 8 : 6 }), symbol, name, title, facts);
  return { group, symbol, facts };
}

function paintNode(task) {
  const node = graph.nodes.get(task.id);
  const look = lookOf(task);
  const marks = { critical: graph.critical.has(task.id), chosen: task.id === store.task, near: graph.near.has(task.id), dim: !matches(task) };
  const classes = ["node", look, ...Object.keys(marks).filter((mark) => marks[mark])].join(" ");
  if (classes !== node.classes) {
    node.classes = classes;
    build(node.group, { class: classes, "aria-selected": marks.chosen, "aria-label": `${task.id}, ${LOOKS[look]}` }, []);
    node.symbol.setAttribute("href", `#i-${look}`);
  }
  if (node.facts) {
    const trouble = look === "failed" ? task.error?.split(":")[0] : !["running", "success", "pending"].includes(look) && LOOKS[look];
    const retry = task.retryCount && look === "running" && `retry ${task.retryCount}`;
    const spent = money(task.cost) || (tokensOf(task) && count(tokensOf(task)));
    const facts = dotted(task.engine, task.attempts && duration(task.duration), trouble || retry || spent);
    redraw(node.facts, facts, () => fitText(facts, CARD.width - 18, "11px"));
  }
}

function markChosenNode() {
  const chosen = store.tasks.get(store.task);
  const needs = chosen?.dependsOn ?? [];
  const dependants = chosen ? [...store.tasks.values()].filter((task) => task.dependsOn.includes(chosen.id)).map((task) => task.id) : [];
  const { edge } = graph.drawing;
  const lines = [...needs.map((id) => edge(id, chosen.id)), ...dependants.map((id) => edge(chosen.id, id))];
  graph.near = new Set([...needs, ...dependants]);
  graph.focus.setAttribute("d", [...new Set(lines)].join(""));
  store.tasks.forEach(paintNode);
  viewport.element.setAttribute("aria-activedescendant", graph.nodes.get(store.task)?.group.id ?? "");
}

/** The nearest task that lies in a direction, with straight ahead preferred. */
function neighbour(id, [dx, dy]) {
  const from = graph.drawing.boxes.get(id);
  let best = { id, distance: Infinity };
  for (const [other, box] of graph.drawing.boxes) {
    const ahead = (box.x - from.x) * dx + (box.y - from.y) * dy;
    const distance = ahead + 3 * Math.abs((box.x - from.x) * dy + (box.y - from.y) * dx);
    if (ahead > 1 && distance < best.distance) best = { id: other, distance };
  }
  return best.id;
}

viewport.element.onkeydown = (event) => {
  if (!ARROWS[event.key] || event.altKey || !store.tasks.size) return;
  event.preventDefault();
  choose({ task: store.task === null ? store.tasks.keys().next().value : neighbour(store.task, ARROWS[event.key]) });
};
viewport.picture.onclick = (event) => choose({ task: event.target.closest(".node")?.dataset.task });
explainOnHover(viewport.element, ".node", (node) => taskTip(store.tasks.get(node.dataset.task)));

let resizing;
new ResizeObserver(() => {
  viewport.show(viewport.drawing);
  clearTimeout(resizing);
  if (viewport.fits) resizing = setTimeout(drawGraph, 150);
}).observe(viewport.element, { box: "border-box" });

// The header and the timeline are drawn first, as they decide how much room there is.
on("change", ({ plan, tasks }) => {
  if (plan) drawGraph();
  tasks.forEach(paintNode);
});
on("filter", () => store.tasks.forEach(paintNode));
on("choice", () => {
  markChosenNode();
  if (!viewport.fits) graph.nodes.get(store.task)?.group.scrollIntoView({ block: "nearest", inline: "nearest" });
});
