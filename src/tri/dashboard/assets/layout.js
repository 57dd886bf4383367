// Where each task goes. dagre draws any graph that it can fit legibly. Others are packed, a column to each step
// away from the start: a tall column folds into a framed block, and a long row of columns wraps like text.
// Packing hides which task needs which, so a small graph is never packed.

const CARD = { width: 184, height: 66, across: 52, down: 18 };
const PILL = { height: 24, across: 26, down: 6 };
const MARGIN = 20;
const FRAME = 8; // around a block
const CAPTION = 22; // above a round
const GUTTER = 30; // between wrapped rows
const LEGIBLE = 0.68; // the least scale at which text is comfortable
const ALWAYS_ROUTED = 24; // tasks
const MOST_ROUTED = 600; // tasks and edges, beyond which dagre takes a noticeable time

const scaleToFit = (drawing, room) => Math.min(room.width / drawing.width, room.height / drawing.height);

/** The most detailed drawing that is legible in this room, or else the most compact. */
function layOut(tasks, rounds, room) {
  const longestId = tasks.reduce((longest, task) => (task.id.length > longest.length ? task.id : longest), "");
  const pill = { ...PILL, width: Math.min(170, Math.ceil(textWidth(longestId, "600 12px")) + 38) };
  const columns = columnsOf(tasks, rounds);
  const size = tasks.reduce((sum, task) => sum + 1 + task.dependsOn.length, 0);
  const mayRoute = !rounds.length && size > tasks.length && size <= MOST_ROUTED;
  for (const node of mayRoute ? [CARD, pill] : []) {
    const fits = columns.length * (node.width + node.across) * LEGIBLE < room.width + node.across;
    const drawing = fits && routed(tasks, node);
    if (drawing && scaleToFit(drawing, room) >= LEGIBLE) return drawing;
  }
  if (mayRoute && tasks.length <= ALWAYS_ROUTED) return routed(tasks, pill);
  for (const node of [CARD, pill]) {
    const plain = packed(tasks, columns, node, room, 1);
    if (scaleToFit(plain, room) >= LEGIBLE) return plain;
  }
  const [plain, wrapped] = [1, Infinity].map((rows) => packed(tasks, columns, pill, room, rows));
  return scaleToFit(wrapped, room) > 1.5 * scaleToFit(plain, room) ? wrapped : plain;
}

/** A line that leaves and reaches each point level, and ends in an arrowhead. */
function curve([first, ...rest], hasHead = true) {
  let path = `M${first.x} ${first.y}`;
  let last = first;
  for (const point of rest) {
    const middle = (last.x + point.x) / 2;
    path += `C${middle} ${last.y} ${middle} ${point.y} ${point.x} ${point.y}`;
    last = point;
  }
  return hasHead ? `${path}m-5 -3.5l5 3.5l-5 3.5` : path;
}

const leftOf = (box, node) => ({ x: box.x - 1, y: box.y + node.height / 2 });
const rightOf = (box, node) => ({ x: box.x + node.width, y: box.y + node.height / 2 });

function routed(tasks, node) {
  const graph = new dagre.graphlib.Graph();
  const keys = new Map(tasks.map((task, index) => [task.id, `n${index}`])); // an id such as `constructor` would upset dagre
  graph.setGraph({ rankdir: "LR", ranksep: node.across, nodesep: node.down, edgesep: 8, marginx: MARGIN, marginy: MARGIN });
  for (const task of tasks) graph.setNode(keys.get(task.id), { width: node.width, height: node.height });
  for (const task of tasks) for (const need of task.dependsOn) graph.setEdge(keys.get(need), keys.get(task.id), {});
  dagre.layout(graph);

  const corner = ({ x, y }) => ({ x: x - node.width / 2, y: y - node.height / 2 });
  const boxes = new Map(tasks.map((task) => [task.id, corner(graph.node(keys.get(task.id)))]));
  const edge = (from, to) => {
    // Every other bend lies in a column of tasks, which the line crosses level.
    const bends = graph.edge(keys.get(from), keys.get(to)).points.slice(1, -1).filter((_, index) => index % 2);
    const crossings = bends.flatMap(({ x, y }) => [-1, 1].map((side) => ({ x: x + (side * node.width) / 2, y })));
    return curve([rightOf(boxes.get(from), node), ...crossings, leftOf(boxes.get(to), node)]);
  };
  return { node, boxes, frames: [], edge, sequence: [], width: graph.graph().width, height: graph.graph().height };
}

/** Each task is placed after all that it needs, and near them. If it needs nothing, it follows the rounds before its own. */
function columnsOf(tasks, rounds) {
  const unmet = new Map(tasks.map((task) => [task.id, task.dependsOn.length]));
  const dependants = new Map(tasks.map((task) => [task.id, []]));
  for (const task of tasks) for (const need of task.dependsOn) dependants.get(need).push(task);
  const heights = new Map();
  const pull = (task) => task.dependsOn.reduce((sum, need) => sum + heights.get(need), 0) / (task.dependsOn.length || 1);
  const columns = [];
  let ready = tasks.filter((task) => !task.dependsOn.length);
  while (ready.length) {
    const round = ready.reduce((first, task) => Math.min(first, task.round ?? 0), Infinity);
    const isDue = (task) => task.dependsOn.length || (task.round ?? 0) === round;
    const column = ready.filter(isDue).map((task) => [pull(task), task]).sort((a, b) => a[0] - b[0]).map(([, task]) => task);
    ready = ready.filter((task) => !isDue(task));
    column.forEach((task, place) => {
      heights.set(task.id, (place + 0.5) / column.length);
      for (const next of dependants.get(task.id)) {
        unmet.set(next.id, unmet.get(next.id) - 1);
        if (!unmet.get(next.id)) ready.push(next);
      }
    });
    columns.push({ tasks: column, caption: dotted(...new Set(column.map((task) => rounds[task.round]))) });
  }
  return columns;
}

/** The columns as blocks of at most `depth` tasks down, in rows of at most `width`. */
function flow(columns, node, depth, width) {
  const rows = [[]];
  let x = MARGIN;
  for (const column of columns) {
    const folds = Math.ceil(column.tasks.length / depth);
    const down = Math.ceil(column.tasks.length / folds);
    const padding = folds > 1 || column.caption ? FRAME : 0;
    const top = padding + (column.caption ? CAPTION : 0);
    const block = { ...column, folds, down, padding, top };
    block.width = folds * (node.width + node.down) - node.down + 2 * padding;
    block.height = down * (node.height + node.down) - node.down + padding + top;
    if (x > MARGIN && x + block.width + MARGIN > width) {
      rows.push([]);
      x = MARGIN;
    }
    rows.at(-1).push(Object.assign(block, { x }));
    x += block.width + node.across;
  }
  let y = MARGIN;
  for (const row of rows) {
    const height = row.reduce((most, block) => Math.max(most, block.height), 0);
    for (const block of row) Object.assign(block, { y: y + (height - block.height) / 2, gutter: y + height + GUTTER / 2 });
    y += height + GUTTER;
  }
  const blocks = rows.flat();
  const right = blocks.reduce((most, block) => Math.max(most, block.x + block.width), 0);
  return { blocks, width: right + MARGIN, height: y - GUTTER + MARGIN };
}

function packed(tasks, columns, node, room, mostRows) {
  const tallest = columns.reduce((most, column) => Math.max(most, column.tasks.length), 1);
  const widths = mostRows === 1 ? [Infinity] : [1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6.5, 8, 12].map((times) => times * room.width);
  let best;
  for (let depth = tallest; depth >= 1; depth = Math.min(depth - 1, Math.floor(depth * 0.9))) {
    for (const width of widths) {
      const choice = flow(columns, node, depth, width);
      // Folding hides edges, so it has to earn its place.
      choice.merit = Math.min(0.85, scaleToFit(choice, room)) * (depth === tallest ? 1.25 : 1);
      if (!best || choice.merit > best.merit) best = choice;
    }
  }
  const boxes = new Map();
  for (const block of best.blocks) {
    block.tasks.forEach((task, place) => {
      const x = block.x + block.padding + Math.floor(place / block.down) * (node.width + node.down);
      boxes.set(task.id, { x, y: block.y + block.top + (place % block.down) * (node.height + node.down), block });
    });
  }
  const { blocks, width, height } = best;
  return { node, boxes, width, height, frames: blocks.filter((block) => block.padding), ...edgesBetween(tasks, boxes, blocks, node) };
}

function join(fromBlock, from, toBlock, to, hasHead = true) {
  if (fromBlock.gutter === toBlock.gutter) return curve([from, to], hasHead);
  const detour = `M${from.x} ${from.y}q12 0 12 12V${fromBlock.gutter}H${to.x - 12}V${to.y - 12}q0 12 6 12`;
  return detour + curve([{ x: to.x - 6, y: to.y }, to], hasHead);
}

/** Edges into and out of a folded block meet at its frame, and rounds are joined in order. */
function edgesBetween(tasks, boxes, blocks, node) {
  const side = (block, across) => ({ x: block.x + across * block.width, y: block.y + block.height / 2 });
  const edge = (fromId, toId) => {
    const [from, to] = [boxes.get(fromId), boxes.get(toId)];
    const start = from.block.folds > 1 ? side(from.block, 1) : rightOf(from, node);
    const end = to.block.folds > 1 ? side(to.block, 0) : leftOf(to, node);
    return join(from.block, start, to.block, end, tasks.length < 100);
  };
  const sequence = blocks.slice(1).flatMap((block, place) => {
    const isImplied = block.caption && block.tasks.every((task) => !task.dependsOn.length);
    return isImplied ? [join(blocks[place], side(blocks[place], 1), block, side(block, 0))] : [];
  });
  return { edge, sequence };
}
