// Where data comes from: the dashboard's server, or the report's own file.

const embedded = JSON.parse(byId("data").textContent);
const token = new URLSearchParams(location.search).get("token");
const RECONNECT = 500;
const ASK_AGAIN = 1000;

function address(route, name, query = {}) {
  if (name === undefined) return `api/${route}?${new URLSearchParams({ token, ...query })}`;
  return `api/${route}/?${new URLSearchParams({ token, id: name, ...query })}`;
}

async function ask(route, name, options) {
  const response = await fetch(address(route, name), options).catch(() => {
    throw new Error("The dashboard cannot be reached. Open it again with `tri dashboard`.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

/**
 * Follows a stream, and returns how to stop. Every connection starts with all that the page lacks, so a reconnect
 * loses nothing. A browser's tabs share six connections, so one that is hidden, or finds too many open, polls.
 */
function listen(route, name, onMessage, onLink = () => {}) {
  let stream, next;
  const disconnect = () => {
    clearTimeout(next);
    stream?.close(); // left to itself, it would give up for good after one refusal
  };
  const connectIn = (delay) => {
    disconnect();
    next = setTimeout(connect, delay);
  };
  const connect = () => {
    disconnect();
    stream = new EventSource(address(route, name, { hold: document.hidden ? "no" : "if-free", since: store.version }));
    stream.onopen = () => onLink("live");
    stream.onmessage = (message) => onMessage(JSON.parse(message.data));
    stream.addEventListener("again", () => connectIn(ASK_AGAIN));
    stream.onerror = () => {
      connectIn(RECONNECT);
      onLink("lost");
    };
  };
  connect();
  document.addEventListener("visibilitychange", connect);
  return () => {
    document.removeEventListener("visibilitychange", connect);
    disconnect();
  };
}

const server = {
  follow: () => listen("events", undefined, receive, (link) => link !== store.link && setLink(link)),
  document: async () => (await (await ask("report")).json()).document,
  task: async (id) => (await ask("task", id)).json(),
  gate: async (number) => (await ask("gate", number)).json(),
  diff: async (id) => (await ask("files", id)).json(),
  followLog: (id, onLines) => listen("log", id, onLines),
  async act(route, id, verb, text) {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ verb, text }) };
    return (await ask(route, id, options)).text();
  },
};

const reported = new Map(embedded.report?.tasks.map((task) => [task.id, task]));
const LEFT_OUT = "Left out to keep this report small. `tri dashboard` shows it.";

function stored(value) {
  if (value === undefined) throw new Error(LEFT_OUT);
  return value;
}

const report = {
  follow: () => setLink("report"),
  document: async () => embedded.report.document,
  task: async (id) => stored(reported.get(id)),
  gate: async (number) => stored(embedded.report.gates[number]),
  diff: async (id) => stored(reported.get(id)?.diff),
  followLog(id, onLines) {
    onLines(reported.get(id)?.log ?? { fresh: true, omitted: 0, lines: [LEFT_OUT] });
    return () => {};
  },
};

const source = embedded.report ? report : server;
