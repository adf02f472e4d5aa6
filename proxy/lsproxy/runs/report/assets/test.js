// The panel for one test: a column for each run, showing one repetition.

let opened;

async function openTest(test, onClose) {
  opened = test;
  const columns = await Promise.all(test.sides.map((rows, side) => column(test, rows, side)));
  if (opened !== test) return;
  const [file, name] = nameParts(test);
  const close = h("button", { type: "button", "aria-label": "Close", title: "Close (Esc)", onclick: onClose }, "✕");
  const title = h("div", h("h2", name), h("p.muted", dotted(file, test.suite)));
  put($("test"), h("div.title", title, close), h("div.sides", columns));
  $("test").hidden = false;
  $("test").scrollTop = 0;
}

function closeTest() {
  opened = undefined;
  $("test").hidden = true;
}

/** It starts at the first repetition that failed, which is the one that the reader came for. */
async function column(test, unsorted, side) {
  const mark = test.sides.length > 1 && sideMark(side);
  if (!unsorted.length) return h("div.column", h("p.facts.muted", mark, "Not in this run."));
  const rows = unsorted.toSorted((a, b) => a.repetition - b.repetition);
  const body = h("div.result");
  let current;
  async function pick(index) {
    current = index;
    buttons.forEach((button, each) => button.setAttribute("aria-pressed", each === index));
    const details = await loadDetails(rows[index]);
    if (current === index) put(body, result(rows[index], details, mark));
  }
  const buttons = rows.map((row, index) =>
    h("button", { type: "button", onclick: () => pick(index) }, outcomeIcon(row.outcome), index + 1),
  );
  await pick(Math.max(0, rows.findIndex((row) => OUTCOMES.failed([row]))));
  const picker = h("div.repetitions", { role: "group", "aria-label": "Repetitions" }, buttons);
  return h("div.column", rows.length > 1 && picker, body);
}

function result(row, details, mark) {
  const money = spending([row]);
  const facts = dotted(
    duration(row.seconds),
    money.all.tokens && plural(money.all.tokens, "token"),
    money.all.calls && `cost ${cost(money.all)}`,
  );
  const root = {
    ...details,
    name: nameParts(row)[1],
    kind: "test",
    ended: details.started + row.seconds,
    error: null,
    prompt: [],
    replies: [],
  };
  const feedback = details.feedback.filter((each) => each.key !== "pass");
  return [
    h("p.facts", mark, outcomeIcon(row.outcome), h("b", row.outcome), h("span.muted", facts), callBadges(money)),
    row.outcome === "skipped" ? details.error && clipped("div.text.muted", details.error) : errorText(details.error),
    h(
      "div.boxes",
      fieldSection("Inputs", details.inputs),
      fieldSection("Outputs", details.outputs),
      fieldSection("Reference outputs", details.reference),
    ),
    feedback.length > 0 && section("Feedback", feedback.map(feedbackLine)),
    details.spans.length > 0 && section("Trace", trace([root, ...details.spans])),
    details.evaluators.length > 0 && folded("Evaluators' traces", () => trace(details.evaluators)),
    details.metadata.length > 0 && folded("The test's metadata", () => fieldList(details.metadata)),
  ];
}

function feedbackLine({ key, score, value, comment, correction }) {
  const notes = [value, comment, correction && `Correction: ${correction}`].filter(Boolean);
  const meter = score !== null && score >= 0 && score <= 1 && h("i", { "--share": score });
  return h(
    "div.feedback",
    h("span", key),
    h("b", { title: score ?? "" }, score === null ? "–" : decimal(score)),
    meter ? h("div.track", meter) : h("div"),
    clipped("div.text.muted", notes.join("\n")),
  );
}
