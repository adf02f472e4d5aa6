// The headings of the runs, and the cards that sum up the tests that the filters leave.

const BINS = 10;
const MOST_CARDS = 24;
const OUTCOME_ORDER = ["passed", "xpassed", "failed", "error", "xfailed", "skipped"];

const sideMark = (side) => h("span.side", { "data-side": side }, "AB"[side]);

function showHeadings(headings) {
  document.title = printable(`${headings.map((run) => run.label).join(" → ")} · lsproxy report`);
  const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  const heading = ({ label, started, shards, unfinished, git }, side) => {
    const commit = git.commit && git.commit.slice(0, 7) + (git.dirty ? " with changes" : "");
    const facts = dotted(when.format(started * 1000), git.branch, commit, shards > 1 && `${shards} shards`);
    const warning = unfinished && h("span.badge.bad", "unfinished");
    return h("p.run", headings.length > 1 && sideMark(side), h("b", label), h("span.muted", facts), warning);
  };
  put($("runs"), headings.map(heading));
}

function showSummary(tests, sideCount, keys) {
  const sides = Array.from({ length: sideCount }, () => []);
  for (const test of tests) {
    for (let side = 0; side < sideCount; side++) for (const row of test.sides[side]) sides[side].push(row);
  }
  const money = sides.map(spending);
  const scores = sides.map(scoresOf);
  const scored = keys.filter((key) => scores.some((side) => side.has(key)));
  const left = scored.length - MOST_CARDS;
  put(
    $("summary"),
    passCard(sides),
    scored.slice(0, MOST_CARDS).map((key) => scoreCard(key, scores.map((side) => side.get(key)))),
    left > 0 && h("article.card.muted", `${plural(left, "more feedback key")}: filter to see them.`),
    card("LLM calls", money.map(callsFigure)),
    card("Cost", money.map(costFigure)),
  );
}

/** A figure is {value, chart, note}, or nothing for a side that has no such thing. */
function card(title, figures, change) {
  const figure = (shown, side) =>
    h(
      "div.figure",
      h("div.value", figures.length > 1 && sideMark(side), h("strong", shown?.value ?? "–"), shown?.chart),
      h("p.note", shown?.note ?? "none"),
    );
  return h("article.card", h("h2", h("span", title), change), figures.map(figure));
}

/** Only a pass rate is coloured: for a score such as a distance, lower may be better. */
function delta([before, after], format, judged = false) {
  if (before === undefined || after === undefined) return null;
  if (!differ(before, after)) return h("span.delta.muted", "no change");
  const tone = judged ? (after > before ? ".good" : ".bad") : "";
  return h(`span.delta.badge${tone}`, after > before ? "▲ " : "▼ ", format(Math.abs(after - before)));
}

function stackedBar(attribute, counts) {
  const part = ([name, count]) => h("i", { [attribute]: name, "--share": count });
  return h("div.stack", { "aria-hidden": true }, counts.map(part));
}

function passCard(sides) {
  const rates = sides.map((rows) => passes(rows).rate);
  const figure = (rows, side) => {
    const tally = Object.fromEntries(OUTCOME_ORDER.map((outcome) => [outcome, 0]));
    for (const row of rows) tally[row.outcome]++;
    const counts = Object.entries(tally).filter(([, count]) => count);
    const note = dotted(...counts.map(([outcome, count]) => `${WHOLE.format(count)} ${outcome}`));
    return {
      value: rates[side] === undefined ? "–" : percent(rates[side]),
      chart: stackedBar("data-outcome", counts),
      note: rows.some((row) => row.repetition) ? `${note}, with repetitions` : note || "none",
    };
  };
  return card("Pass rate", sides.map(figure), delta(rates, (gap) => `${decimal(gap * 100)} points`, true));
}

function scoreCard(key, sides) {
  const spreads = sides.map((side) => (side?.numbers.length ? spread(side.numbers) : undefined));
  // Both sides share one axis, which is 0 to 1 for scores that fit there.
  let low = Math.min(...spreads.filter(Boolean).map((each) => each.low));
  let high = Math.max(...spreads.filter(Boolean).map((each) => each.high));
  if (low >= 0 && high <= 1) [low, high] = [0, 1];
  const figure = (side, index) => {
    const own = spreads[index];
    if (!own) return side?.labels.length ? labelFigure(side.labels) : undefined;
    return {
      value: decimal(own.mean),
      chart: histogram(side.numbers, low, high),
      note: dotted(
        own.deviation !== undefined && `± ${decimal(own.deviation)}`,
        own.low < own.high && `${decimal(own.low)} to ${decimal(own.high)}`,
        plural(side.numbers.length, "score"),
      ),
    };
  };
  return card(key, sides.map(figure), delta(spreads.map((each) => each?.mean), decimal));
}

function labelFigure(labels) {
  const tally = new Map();
  for (const label of labels) tally.set(label, (tally.get(label) ?? 0) + 1);
  const common = [...tally].sort((a, b) => b[1] - a[1]).slice(0, 5);
  const counts = common.map(([label, count]) => `${WHOLE.format(count)} ${label}`);
  return { value: common[0][0], note: dotted(...counts, tally.size > 5 && "…") };
}

function histogram(numbers, low, high) {
  const width = (high - low) / BINS;
  const counts = Array(BINS).fill(0);
  for (const number of numbers) {
    counts[width ? Math.min(BINS - 1, Math.floor((number - low) / width + 1e-9)) : 0]++;
  }
  const most = Math.max(...counts);
  const bar = (count, bin) => {
    const range = `${decimal(low + bin * width)} to ${decimal(low + (bin + 1) * width)}`;
    return h(count ? "i" : "i.none", { title: `${range}: ${WHOLE.format(count)}`, "--share": count / most });
  };
  const label = `Counts from ${decimal(low)} to ${decimal(high)}: ${counts.join(", ")}`;
  return h("div.histogram", { role: "img", "aria-label": label }, counts.map(bar));
}

function sourcesOf(money) {
  const sources = ["replayed", "live", "unseen"].filter((source) => money[source].calls);
  return sources.map((source) => [source, money[source].calls]);
}

function callsFigure(money) {
  const counts = sourcesOf(money).map(([source, calls]) => `${WHOLE.format(calls)} ${source}`);
  return {
    value: WHOLE.format(money.all.calls),
    chart: stackedBar("data-source", sourcesOf(money)),
    note: dotted(...counts, plural(money.all.tokens, "token")),
  };
}

function costFigure({ live, unseen, replayed, evaluators, all }) {
  const spent = {
    calls: live.calls + unseen.calls,
    unpriced: live.unpriced + unseen.unpriced,
    sum: live.sum,
  };
  return {
    value: cost(spent),
    chart: h("span.muted", "spent"),
    note: dotted(
      `saved ${cost(replayed)}`,
      all.unpriced && `${plural(all.unpriced, "call")} unpriced`,
      evaluators.calls && `evaluators ${cost(evaluators)}`,
    ),
  };
}
