// A protocol's page leads with its report, or with its question until there is one.

const elementOf = (node) => (typeof node === "string" ? node : html(node[0], {}, node.slice(1).map(elementOf)));
let reportShown;

async function drawAnswer({ question, reportStamp, stage }) {
  document.body.classList.toggle("protocol", question !== null);
  byId("answer-card").hidden = question === null;
  if (question === null || (reportStamp !== null && reportStamp === reportShown)) return;
  reportShown = reportStamp;
  if (reportStamp === null) {
    const note = isOver() ? "It has written no report." : dotted("The report comes when it ends", stage);
    return redraw(byId("answer"), note, () => [html("h1", {}, question), html("p", { class: "quiet" }, note)]);
  }
  try {
    const report = await source.document();
    redraw(byId("answer"), reportStamp, () => elementOf(report));
  } catch (error) {
    reportShown = undefined;
    redraw(byId("answer"), error.message, () => html("p", { class: "empty" }, error.message));
  }
}

on("change", ({ run }) => drawAnswer(run));
