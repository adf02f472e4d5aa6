// The list of tests. Only the rows in view exist as elements.

const CHANGES = {
  regressed: "regressed",
  fixed: "fixed",
  outcome: "new outcome",
  rescored: "new score",
  reworded: "new answer",
  added: "only in B",
  removed: "only in A",
};

class TestList {
  tests = [];
  index = -1;
  drawn = new Map();

  /** `onSelect` is called with a test when the user picks it. */
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.element = $("list");
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.move(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  get rowHeight() {
    return parseFloat(getComputedStyle(this.element).getPropertyValue("--row"));
  }

  /** Browsers limit an element's height, so past that one pixel of scrolling stands for more. */
  get scale() {
    const { scrollHeight, clientHeight } = this.element;
    const hidden = this.tests.length * this.rowHeight - clientHeight;
    return scrollHeight > clientHeight ? hidden / (scrollHeight - clientHeight) : 1;
  }

  show(tests, selected) {
    this.tests = tests;
    this.index = tests.indexOf(selected);
    this.drawn.clear();
    $("extent").style.setProperty("--count", tests.length);
    $("empty").hidden = tests.length > 0;
    this.element.scrollTop = 0;
    this.reveal();
  }

  move(event) {
    const page = Math.floor(this.element.clientHeight / this.rowHeight);
    const index = moved(event, this.index, this.tests.length, page);
    if (index === undefined) return;
    this.element.focus();
    this.select(index);
  }

  select(index) {
    this.index = index;
    this.reveal();
    this.onSelect(this.tests[index]);
  }

  reveal() {
    const { element, rowHeight, scale } = this;
    const top = Math.max(0, this.index) * rowHeight;
    const least = Math.ceil((top + rowHeight - element.clientHeight) / scale);
    element.scrollTop = Math.min(Math.floor(top / scale), Math.max(least, element.scrollTop));
    this.draw();
  }

  draw() {
    const { element, rowHeight } = this;
    const offset = element.scrollTop * this.scale;
    const first = Math.max(0, Math.floor(offset / rowHeight) - 5);
    const shown = this.tests.slice(first, Math.ceil((offset + element.clientHeight) / rowHeight) + 5);
    $("rows").style.top = `${element.scrollTop - offset + first * rowHeight}px`;
    const row = (test, index) => [index, this.drawn.get(index) ?? this.row(test, index)];
    this.drawn = new Map(shown.map((test, place) => row(test, first + place)));
    for (const [index, each] of this.drawn) each.setAttribute("aria-selected", index === this.index);
    put($("rows"), [...this.drawn.values()]);
    if (this.drawn.has(this.index)) element.setAttribute("aria-activedescendant", `row-${this.index}`);
    else element.removeAttribute("aria-activedescendant");
  }

  row(test, index) {
    const attributes = {
      id: `row-${index}`,
      role: "option",
      "aria-posinset": index + 1,
      "aria-setsize": this.tests.length,
      onclick: () => this.select(index),
    };
    return h("div.row", attributes, nameCell(test), test.sides.length > 1 ? pairCells(test) : runCells(test));
  }
}

/** The file and the rest of a node id, whose parameters may hold "::" too. */
function nameParts({ node }) {
  const cut = node.indexOf("::");
  return cut < 0 ? ["", node] : [node.slice(0, cut), node.slice(cut + 2)];
}

const outputOf = ([row]) => row.output || h("span.muted", row.problem);

function nameCell(test) {
  const rows = test.sides.findLast((side) => side.length);
  const [file, name] = nameParts(test);
  const title = h("b", { title: printable(test.node) }, name);
  return h("div.named", outcomeIcon(outcomeOf(rows)), h("div.lines", title, h("span.muted", rows[0].input || file)));
}

function runCells({ sides: [rows] }) {
  const money = spending(rows);
  return [
    h("div.wide.output", outputOf(rows)),
    h("div.wide.chips", scoreChips(rows)),
    h("div.wide.chips", callBadges(money)),
    h("div.wide.end.muted", money.all.calls ? cost(money.all) : "–"),
    h("div.end.muted", duration(totalSeconds(rows))),
  ];
}

function pairCells(test) {
  const cell = (rows) => {
    if (!rows.length) return h("div.wide.muted", "not run");
    const chips = h("div.chips", scoreChips(rows), callBadges(spending(rows)));
    return h("div.wide.named", outcomeIcon(outcomeOf(rows)), h("div.lines", h("span", outputOf(rows)), chips));
  };
  const [change] = changesOf(test);
  const tone = { regressed: ".bad", fixed: ".good" }[change] ?? "";
  return [test.sides.map(cell), h("div.end", change && h(`span.badge${tone}`, CHANGES[change]))];
}

function scoreChips(rows) {
  const { passed, judged } = passes(rows);
  const chip = ([key, { numbers, labels }]) => {
    const { mean, deviation } = spread(numbers);
    const value = numbers.length ? decimal(mean) : (labels[0] ?? "–");
    return h("span.badge", h("span.muted", key), h("b", value), deviation > 0 && `± ${decimal(deviation)}`);
  };
  return [judged > 1 && h("span.badge", h("b", `${passed}/${judged}`), "passed"), [...scoresOf(rows)].map(chip)];
}

function callBadges(money) {
  return sourcesOf(money).map(([source, calls]) => sourceBadge(source, `${WHOLE.format(calls)} ${source}`));
}
