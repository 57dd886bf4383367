// The buttons that act on a task or on the run: offering them, asking first, and showing the answer.

const REPLY_SHOWN_FOR = 6000;

/**
 * A row of buttons with a form and a reply under it. `send(verb, text)` does the asking, and `describe(verb)` gives:
 * `label` and `isMain`; a `question` to ask first; `takesText`; and `then`, a second verb to offer with the first.
 */
function buttonRow({ row, form, reply, home, describe, send }) {
  const drafts = new Map(); // by subject, the form that was left open, so that typed text is not lost
  let subject, allowed, hiding;

  function say(look, words) {
    clearTimeout(hiding);
    Object.assign(reply, { className: look, textContent: words });
    if (look === "success") hiding = setTimeout(() => say("", ""), REPLY_SHOWN_FOR);
  }

  async function perform(verbs, text = "") {
    const asked = subject;
    row.inert = form.inert = true;
    say("pending", "Asking the run…");
    try {
      let answer;
      for (const verb of verbs) answer = await send(verb, asked, text);
      drafts.delete(asked);
      if (asked === subject) say("success", answer);
    } catch (error) {
      if (asked === subject) say("failed", error.message); // the text stays, to be sent again
    }
    row.inert = form.inert = false;
    drawForm();
    if (document.activeElement === document.body) home.focus();
  }

  function drawForm() {
    const draft = drafts.get(subject);
    const verb = draft && allowed.includes(draft.verb) && describe(draft.verb);
    form.hidden = !verb;
    redraw(form, [subject, verb], () => verb && formFor(draft, verb));
  }

  function formFor(draft, { label, question, takesText, then }) {
    const oninput = ({ target }) => (draft.text = target.value);
    const submit = (words, ...verbs) => html("button", { class: takesText ? "main" : "danger", value: verbs.join(" ") }, words);
    return [
      html("label", {}, question, takesText && html("textarea", { required: "", rows: 3, "data-key": "text", oninput }, draft.text)),
      html(
        "div",
        {},
        then ? submit(`Send and ${then}`, draft.verb, then) : submit(takesText ? "Send" : `${label} it`, draft.verb),
        then && html("button", { value: draft.verb }, "Only send"),
        html("button", { type: "button", onclick: cancel }, "Cancel"),
      ),
    ];
  }

  function press(verb) {
    if (!describe(verb).question) return perform([verb]);
    say("", "");
    drafts.set(subject, { text: "", ...drafts.get(subject), verb });
    drawForm();
    form.parentNode.scrollTop = form.parentNode.scrollHeight; // in a short window, the log's end stays in view
    form.querySelector("textarea, button").focus();
  }

  /** Returns whether there was a form to close. */
  function cancel() {
    if (form.hidden) return false;
    drafts.delete(subject);
    drawForm();
    home.focus();
    return true;
  }

  function offer(about, verbs) {
    // A plain "are you sure?" holds only for the moment in which it was asked.
    const draft = drafts.get(subject);
    if (draft && !draft.text && (about !== subject || !verbs.includes(draft.verb))) drafts.delete(subject);
    if (about !== subject || (reply.className === "failed" && `${verbs}` !== `${allowed}`)) say("", "");
    [subject, allowed] = [about, verbs];
    const button = (verb) => {
      const { label, isMain } = describe(verb);
      return html("button", { class: isMain ? "main" : null, "data-key": verb, onclick: () => press(verb) }, label);
    };
    redraw(row, [subject, verbs.map(describe)], () => verbs.map(button));
    drawForm();
  }

  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit(form.querySelector("button"));
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    perform(event.submitter.value.split(" "), drafts.get(subject).text);
  };
  return { offer, cancel };
}

/** Whether the run would have nothing left to do, were this task to fail. */
function endsWithout(id) {
  const blocked = new Set([id]);
  let open = [...store.tasks.values()].filter((task) => task.id !== id && ["running", "pending"].includes(task.status));
  for (let before = 0; before !== blocked.size; ) {
    before = blocked.size;
    for (const task of open) if (task.dependsOn.some((need) => blocked.has(need))) blocked.add(task.id);
    open = open.filter((task) => !blocked.has(task.id));
  }
  return open.length === 0;
}

function describeTaskVerb(verb) {
  const task = store.tasks.get(store.task);
  const hasFailed = task.status === "failed";
  return {
    approve: () => ({
      label: "Approve",
      isMain: task.awaitsApproval,
      question: task.isHeld ? "Accept this work, though no reviewer has passed it?" : null,
    }),
    retry: () => ({ label: "Retry", isMain: true }),
    steer: () => ({
      label: "Steer",
      question: hasFailed ? "It has failed, so its builder hears this only when you retry it:" : "Tell its builder:",
      takesText: true,
      then: hasFailed ? "retry" : null,
    }),
    revise: () => ({ label: "Revise", question: "Ask for a change to its work, as a further commit:", takesText: true }),
    skip: () => ({ label: "Skip", question: "Skip this task? Those that need it will go ahead without it." }),
    kill: () => ({
      label: "Kill",
      question: endsWithout(task.id)
        ? "Fail this task now? Nothing else can run, so the run will end. You can then retry or skip it here."
        : "Fail this task now? Those that need it will be blocked.",
    }),
  }[verb]();
}

const RUN_VERBS = {
  resume: { label: "Resume" },
  retry_failed: { label: "Retry failed" },
  raise_budget: { label: "Resume", question: "The run has reached its budget. Go on, with a limit of twice what it has used?" },
  apply: { label: "Apply" },
  stop: { label: "Stop", question: "Stop the run and its builders? Nothing is lost, and you can resume it here." },
};

const taskButtons = buttonRow({
  row: byId("actions"),
  form: byId("confirm"),
  reply: byId("reply"),
  home: byId("detail-title"),
  describe: describeTaskVerb,
  send: (verb, id, text) => source.act("task", id, verb, text),
});

const runButtons = buttonRow({
  row: byId("run-actions"),
  form: byId("run-confirm"),
  reply: byId("run-reply"),
  home: byId("signal"),
  describe: (verb) => ({ ...RUN_VERBS[verb], isMain: isOver() && verb === store.run.actions[0] }),
  send: (verb) => source.act("run", undefined, verb, ""),
});
