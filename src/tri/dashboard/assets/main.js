// The keys that work anywhere, and the start.

function step(by) {
  const place = list.ids.indexOf(store.task);
  const id = list.ids[place < 0 ? 0 : place + by];
  if (id !== undefined) choose({ task: id });
}

function goBack() {
  if (runButtons.cancel() || taskButtons.cancel()) return;
  if (subject()) return closePanel();
  byId("filter").value = "";
  setFilter({ text: "", look: null });
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  "/": () => {
    choose({});
    byId("filter").focus();
  },
  g: () => store.run.gates && choose({ gate: (store.gate ?? 1) - 1 || store.run.gates }),
  "+": () => viewport.zoom(1.5),
  "=": () => viewport.zoom(1.5),
  "-": () => viewport.zoom(1 / 1.5),
  0: () => viewport.fit(),
  ...Object.fromEntries(TABS.map((name, place) => [place + 1, () => store.task !== null && pickTab(name)])),
};

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") return void goBack();
  if (!Object.hasOwn(KEYS, event.key) || event.target.matches("input, textarea")) return;
  event.preventDefault();
  KEYS[event.key]();
};

receive(embedded.state);
source.follow();
chooseFromAddress();
onpopstate = chooseFromAddress;
