// Which tests the filters leave, and in what order. A test stays if it matches on either side.

const COMPARISONS = {
  "<": (a, b) => a < b && differ(a, b),
  ">": (a, b) => a > b && differ(a, b),
  "=": (a, b) => !differ(a, b),
  "<=": (a, b) => a < b || !differ(a, b),
  ">=": (a, b) => a > b || !differ(a, b),
};
const having = (...outcomes) => (rows) => rows.some((row) => outcomes.includes(row.outcome));
const calling = (wanted) => (rows) => rows.some((row) => row.calls.some(wanted));
const calledAtAll = calling(() => true);
const notReplayed = calling(([source]) => source !== "replayed");
const OUTCOMES = {
  passed: (rows) => passes(rows).rate === 1,
  failed: having("failed", "error"),
  mixed: (rows) => rows.length > 1 && outcomeOf(rows) === "mixed",
  skipped: having("skipped"),
  xfailed: having("xfailed", "xpassed"),
};
const CALLS = {
  live: calling(([source]) => source === "live"),
  replayed: (rows) => calledAtAll(rows) && !notReplayed(rows),
  unpriced: calling(([, price]) => price === null),
};
const ORDERS = {
  failed: (rows) => passes(rows).rate,
  slow: (rows) => -totalSeconds(rows),
  costly: (rows) => -spending(rows).all.sum,
};

/** A check for each word, "quoted phrase" or comparison. `score` stands for any feedback key. */
async function searchChecks(search, keys) {
  const checks = [];
  for (const [token] of search.matchAll(/(?:"[^"]*"?|[^\s"])+/g)) {
    const term = token.replaceAll('"', "").toLowerCase();
    const [, name, operator, number] = term.match(/^(.+?)(<=|>=|<|>|=)(-?\d*\.?\d+)$/) ?? [];
    let named = keys.filter((key) => key.toLowerCase() === name);
    if (name === "score" && !named.length) named = keys;
    if (named.length) {
      const holds = (mean) => mean !== undefined && COMPARISONS[operator](mean, Number(number));
      checks.push((rows) => named.some((key) => holds(meanScore(rows, key))));
    } else {
      await loadTexts();
      checks.push((rows) => rows.some((row) => row.text.includes(term)));
    }
  }
  return checks;
}

async function query(tests, keys, { search, outcome, calls, suite, change, order }) {
  const checks = [OUTCOMES[outcome], CALLS[calls], ...(await searchChecks(search, keys))].filter(Boolean);
  const matches = (rows) => rows.length && checks.every((check) => check(rows));
  const changed = (test) => changesOf(test).some((each) => change === "any" || each === change);
  const found = tests.filter(
    (test) => (!suite || test.suite === suite) && test.sides.some(matches) && (!change || changed(test)),
  );
  if (!order) return found;

  const [, direction, key] = order.match(/^(lowest|highest) (.*)$/s) ?? [];
  const rank = ORDERS[order] ?? ((rows) => meanScore(rows, key) * (direction === "lowest" ? 1 : -1));
  for (const test of found) {
    const value = rank(test.sides.findLast((rows) => rows.length));
    test.rank = Number.isFinite(value) ? value : Number.MAX_VALUE;
  }
  return found.sort((a, b) => a.rank - b.rank);
}
