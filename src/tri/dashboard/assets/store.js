// What the page knows of the run, and what the reader has chosen. The views subscribe to it.

const store = {
  version: 0,
  run: null,
  plan: null,
  tasks: new Map(),
  spans: [],
  link: "connecting", // or live, lost, report
  task: null, // the id of the chosen task
  gate: null, // or the number of the chosen run of the gate
  text: "",
  look: null,
};

const subscribers = { plan: [], change: [], choice: [], filter: [], link: [] };
const on = (topic, callback) => subscribers[topic].push(callback);
const announce = (topic, ...news) => subscribers[topic].forEach((callback) => callback(...news));
const isOver = () => store.run.phase !== "RUNNING";

/** An update with a plan is the whole run; any other holds only what changed. */
function receive(update) {
  Object.assign(store, { version: update.version, run: update.run });
  if (update.plan) Object.assign(store, { plan: update.plan, tasks: new Map(), spans: [] });
  for (const task of update.tasks) store.tasks.set(task.id, task);
  for (const span of update.spans) store.spans[span.index] = span;
  const dropped = store.task !== null && !store.tasks.has(store.task);
  if (dropped) store.task = null;
  if (update.plan) announce("plan");
  announce("change", update);
  if (dropped) choose({});
}

/** The choice is kept in the address, so that it survives a reload and can be linked to. Back returns to the list. */
function choose({ task = null, gate = null }) {
  const hash = `#${new URLSearchParams(task !== null ? { task } : gate !== null ? { gate } : {})}`;
  const leavesTheList = hash !== "#" && store.task === null && store.gate === null;
  history[leavesTheList ? "pushState" : "replaceState"](null, "", hash);
  Object.assign(store, { task, gate });
  announce("choice");
}

function chooseFromAddress() {
  const hash = new URLSearchParams(location.hash.slice(1));
  const [task, gate] = [hash.get("task"), Number(hash.get("gate"))];
  store.task = store.tasks.has(task) ? task : null;
  store.gate = store.task === null && gate >= 1 && gate <= store.run.gates ? gate : null;
  announce("choice");
}

function setFilter(filter) {
  Object.assign(store, filter);
  announce("filter");
}

function setLink(link) {
  store.link = link;
  announce("link");
}

function matches(task) {
  if (store.look && lookOf(task) !== store.look) return false;
  if (!store.text) return true;
  return [task.id, task.title, task.engine, LOOKS[lookOf(task)], task.why, task.doubt].join(" ").toLowerCase().includes(store.text);
}
