// Where data comes from: the dashboard's server, or the report's own file.

const embedded = JSON.parse(byId("data").textContent);
const token = new URLSearchParams(location.search).get("token");
const RECONNECT = 500;

function address(route, name) {
  if (name === undefined) return `api/${route}?${new URLSearchParams({ token })}`;
  return `api/${route}/?${new URLSearchParams({ token, id: name })}`;
}

async function ask(route, name, options) {
  const response = await fetch(address(route, name), options).catch(() => {
    throw new Error("The dashboard cannot be reached. Open it again with `tri dashboard`.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

/** Every connection starts with the whole of what it follows, so a reconnect loses nothing. Returns how to stop. */
function listen(route, name, onMessage, onLoss = () => {}) {
  let stream, retry;
  const connect = () => {
    stream = new EventSource(address(route, name));
    stream.onmessage = (message) => onMessage(JSON.parse(message.data));
    stream.onerror = () => {
      stream.close(); // by itself it would give up for good after one refusal
      retry = setTimeout(connect, RECONNECT);
      onLoss();
    };
  };
  connect();
  return () => {
    clearTimeout(retry);
    stream.close();
  };
}

const server = {
  follow() {
    const onUpdate = (update) => {
      receive(update);
      if (store.link !== "live") setLink("live");
    };
    listen("events", undefined, onUpdate, () => setLink("lost"));
  },
  task: async (id) => (await ask("task", id)).json(),
  gate: async (number) => (await ask("gate", number)).json(),
  diff: async (id) => (await ask("diff", id)).text(),
  followLog: (id, onLines) => listen("log", id, onLines),
  async act(verb, id, text) {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ verb, text }) };
    return (await ask("task", id, options)).text();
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
  task: async (id) => stored(reported.get(id)),
  gate: async (number) => stored(embedded.report.gates[number]),
  diff: async (id) => stored(reported.get(id)?.diff),
  followLog(id, onLines) {
    onLines(reported.get(id)?.log ?? { fresh: true, omitted: 0, lines: [LEFT_OUT] });
    return () => {};
  },
};

const source = embedded.report ? report : server;
