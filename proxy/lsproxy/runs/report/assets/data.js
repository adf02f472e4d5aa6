// The embedded data. A block of results has three parts, each unpacked only when it is needed:
// rows at the start, texts at the first search, and details when one of its tests is opened.

const PASSES = new Set(["passed", "xpassed"]);

async function unpack(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const blocks = [...document.querySelectorAll(".block")].map((element) => ({
  side: Number(element.dataset.side),
  part: (name) => unpack(element.querySelector(`.${name}`)),
}));

/** Each test is {suite, node, sides}, where a side lists the test's repetitions in one run. */
async function loadTests(sideCount) {
  await Promise.all(blocks.map(async (block) => (block.rows = await block.part("rows"))));
  const suites = new Map();
  const tests = [];
  for (const block of blocks) {
    block.rows.forEach((row, place) => {
      row.block = block;
      row.place = place;
      if (!suites.has(row.suite)) suites.set(row.suite, new Map());
      const suite = suites.get(row.suite);
      let test = suite.get(row.node);
      if (!test) {
        test = { suite: row.suite, node: row.node, sides: sideCount > 1 ? [[], []] : [[]] };
        suite.set(row.node, test);
        tests.push(test);
      }
      test.sides[block.side].push(row);
    });
  }
  return tests;
}

let textsLoaded;

function loadTexts() {
  const load = async (block) => {
    (await block.part("texts")).forEach((text, i) => (block.rows[i].text = text.toLowerCase()));
  };
  return (textsLoaded ??= Promise.all(blocks.map(load)));
}

const unpacked = new Map();

async function loadDetails({ block, place }) {
  if (!unpacked.has(block)) {
    if (unpacked.size >= 4) unpacked.delete(unpacked.keys().next().value);
    unpacked.set(block, block.part("details"));
  }
  return (await unpacked.get(block))[place];
}

/** How many rows passed, of those that were not skipped. */
function passes(rows) {
  let passed = 0;
  let judged = 0;
  for (const { outcome } of rows) {
    passed += PASSES.has(outcome);
    judged += outcome !== "skipped";
  }
  return { passed, judged, rate: judged ? passed / judged : undefined };
}

function outcomeOf(rows) {
  const { passed, judged } = passes(rows);
  if (passed && passed < judged) return "mixed";
  return (rows.find((row) => row.outcome !== "skipped") ?? rows[0]).outcome;
}

/** Calls and their cost: by source, in all, and for evaluators, which are part of each. */
function spending(rows) {
  const empty = () => ({ calls: 0, unpriced: 0, sum: 0, tokens: 0 });
  const totals = { live: empty(), replayed: empty(), unseen: empty(), all: empty(), evaluators: empty() };
  const add = (total, call) => {
    total.calls++;
    total.unpriced += call[1] === null;
    total.sum += call[1] ?? 0;
    total.tokens += call[2];
  };
  for (const row of rows) {
    for (const call of row.calls) {
      add(totals[call[0]], call);
      add(totals.all, call);
      if (call[3]) add(totals.evaluators, call);
    }
  }
  return totals;
}

/** Each feedback key's numbers, and the labels that stood in place of a number. */
function scoresOf(rows) {
  const scores = new Map();
  for (const row of rows) {
    for (const [key, score, label] of row.scores) {
      let found = scores.get(key);
      if (!found) scores.set(key, (found = { numbers: [], labels: [] }));
      if (score !== null) found.numbers.push(score);
      else if (label) found.labels.push(label);
    }
  }
  return scores;
}

function meanScore(rows, key) {
  let sum = 0;
  let count = 0;
  for (const row of rows) {
    for (const score of row.scores) {
      if (score[0] !== key || score[1] === null) continue;
      sum += score[1];
      count++;
    }
  }
  return count ? sum / count : undefined;
}

/** The standard deviation is the sample's, so one number has none. */
function spread(numbers) {
  let [sum, squares, low, high] = [0, 0, Infinity, -Infinity];
  for (const number of numbers) {
    sum += number;
    low = Math.min(low, number);
    high = Math.max(high, number);
  }
  const mean = sum / numbers.length;
  if (low === high) return { mean: low, low, high, deviation: numbers.length > 1 ? 0 : undefined };
  for (const number of numbers) squares += (number - mean) ** 2;
  return { mean, low, high, deviation: Math.sqrt(squares / (numbers.length - 1)) };
}

const totalSeconds = (rows) => rows.reduce((sum, row) => sum + row.seconds, 0);
const differ = (a, b) => Math.abs(a - b) > 1e-9 * Math.max(Math.abs(a), Math.abs(b));

/** What differs between a test's two sides, the weightiest first. */
function changesOf(test) {
  return (test.changes ??= compare(...test.sides));
}

function compare(before, after) {
  if (!before.length) return ["added"];
  if (!after.length) return ["removed"];
  const changes = [];
  const [was, is] = [passes(before).rate, passes(after).rate];
  if (is < was) changes.push("regressed");
  else if (is > was) changes.push("fixed");
  else if (outcomeOf(before) !== outcomeOf(after)) changes.push("outcome");
  if (rescored(scoresOf(before), scoresOf(after))) changes.push("rescored");
  const answers = (rows) => distinct(rows.map((row) => row.digest));
  if (answers(before) !== answers(after)) changes.push("reworded");
  return changes;
}

function rescored(before, after) {
  if (before.size !== after.size) return true;
  for (const [key, was] of before) {
    const is = after.get(key);
    if (!is || distinct(was.labels) !== distinct(is.labels)) return true;
    if (!was.numbers.length !== !is.numbers.length) return true;
    if (differ(spread(was.numbers).mean, spread(is.numbers).mean)) return true;
  }
  return false;
}

const distinct = (values) => (values.length > 1 ? [...new Set(values)].sort() : values).join("\0");
