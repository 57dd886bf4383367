// How states and figures are put.

/** Each has its own shape as well as its colour. */
const LOOKS = {
  failed: "failed",
  approval: "needs approval",
  running: "running",
  cancelled: "cancelled",
  blocked: "blocked",
  pending: "pending",
  undone: "undone",
  skipped: "skipped",
  success: "success",
};
const NOBODYS_FAULT = new Set(["steered", "interrupted", "stopped", "budget", "usage_limit", "skipped", "killed"]);

const lookOf = (task) => (task.awaitsApproval ? "approval" : task.undone ? "undone" : task.status);
const whyOf = (task) => (task.undone ? "its commit has been reverted" : task.why);
const climbOf = (task) => task.climbedTo && `escalated to ${task.climbedTo}`;
const tokensOf = ({ usage }) => usage.input + usage.output;
const titleOf = (task) => (task.title === task.id ? "" : task.title);
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const retries = (number) => `${number} ${number === 1 ? "retry" : "retries"}`;
const some = (names, total = names.length) => names.slice(0, 5).join(", ") + (total > 5 ? ` and ${total - 5} more` : "");
const startedEarly = (needs) => `Started early, before ${some(needs)} had passed the gate.`;
const dotted = (...parts) => parts.filter(Boolean).join(" · ");
const count = new Intl.NumberFormat("en", { notation: "compact" }).format;
const money = (cost) => (cost === null ? "" : cost > 0 && cost < 0.005 ? "<$0.01" : `$${cost.toFixed(2)}`);
const timeOfDay = (moment) => new Date(moment * 1000).toLocaleTimeString();

function lookOfOutcome(outcome) {
  if (!outcome) return "running";
  return outcome === "passed" ? "success" : NOBODYS_FAULT.has(outcome) ? "cancelled" : "failed";
}

function duration(seconds) {
  if (seconds < 0.95) return `${+seconds.toFixed(seconds < 0.095 ? 2 : 1)}s`;
  const whole = Math.round(seconds);
  const pair = (large, unit, small, lesser) => (small ? `${large}${unit} ${small}${lesser}` : `${large}${unit}`);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return pair(Math.floor(whole / 60), "m", whole % 60, "s");
  return pair(Math.floor(whole / 3600), "h", Math.floor(whole / 60) % 60, "m");
}

/** A sum that lacks some prices is shown as a lower bound. */
const knownCost = (sum, isWhole) => (sum ? `${isWhole ? "" : "≥ "}${money(sum)}` : "–");

function spending(item) {
  return dotted(tokensOf(item) && `${count(item.usage.input)} in, ${count(item.usage.output)} out`, money(item.cost));
}

function taskTip(task) {
  return [
    html("div", { class: "name" }, icon(lookOf(task)), html("b", {}, task.id), titleOf(task)),
    html("div", {}, dotted(LOOKS[lookOf(task)], whyOf(task))),
    html("div", { class: "quiet" }, dotted(task.engine, task.attempts && duration(task.duration), spending(task))),
  ];
}
