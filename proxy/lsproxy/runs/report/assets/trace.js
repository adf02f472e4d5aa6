// A trace as a waterfall, with the selected span below it.

let traces = 0;

/** Parents before their children, in order of time. A span whose parent is missing is a root. */
function outline(spans) {
  const children = new Map(spans.map((span) => [span.id, []]));
  const byTime = spans.toSorted((a, b) => a.started - b.started);
  const roots = [];
  for (const span of byTime) (children.get(span.parent) ?? roots).push(span);
  const lines = [];
  const seen = new Set();
  for (const root of roots.concat(byTime)) {
    const waiting = [{ span: root, depth: 0 }];
    while (waiting.length) {
      const line = waiting.pop();
      if (seen.has(line.span)) continue;
      seen.add(line.span);
      lines.push(line);
      for (const span of children.get(line.span.id).toReversed()) waiting.push({ span, depth: line.depth + 1 });
    }
  }
  return lines;
}

function trace(spans) {
  const lines = outline(spans);
  const start = spans.reduce((least, span) => Math.min(least, span.started), Infinity);
  const length = spans.reduce((most, span) => Math.max(most, span.ended - start), 1e-9);
  const id = `trace-${traces++}`;
  const options = lines.map(({ span, depth }, index) => {
    const seconds = Math.max(0, span.ended - span.started);
    const bar = h("i", { "--from": (span.started - start) / length, "--share": seconds / length });
    const source = sourceOf(span);
    return h(
      "div.span",
      { id: `${id}-${index}`, role: "option", "data-kind": span.error ? "error" : span.kind, onclick: () => select(index) },
      h(
        "div.label",
        { "--depth": Math.min(depth, 12) },
        h("span.name", span.name),
        source ? sourceBadge(source) : h("span.muted", span.kind),
        span.error ? h("span.badge.bad", "error") : null,
      ),
      h("div.track", bar),
      h("span.end.muted", duration(seconds)),
    );
  });
  const waterfall = h("div.waterfall", { role: "listbox", "aria-label": "Spans", tabindex: 0 }, options);
  const panel = h("div.selected");

  // The last call holds the most of a conversation.
  let selected = Math.max(0, lines.findLastIndex(({ span }) => span.prompt.length));
  function select(index) {
    options[selected].setAttribute("aria-selected", false);
    options[(selected = index)].setAttribute("aria-selected", true);
    waterfall.setAttribute("aria-activedescendant", options[index].id);
    put(panel, spanDetails(lines[index].span));
  }
  waterfall.addEventListener("keydown", (event) => {
    const index = moved(event, selected, options.length);
    if (index === undefined) return;
    select(index);
    options[index].scrollIntoView({ block: "nearest" });
  });
  select(selected);
  return [waterfall, panel];
}

const sourceOf = ({ llm }) => llm && (llm.replayed ? "replayed" : "live");

function spanDetails(span) {
  const values = () => [fieldSection("Inputs", span.inputs), fieldSection("Outputs", span.outputs)];
  const talks = span.prompt.length + span.replies.length > 0;
  return [
    h("p.facts", h("b", span.name), span.llm && h("span.muted", callFacts(span))),
    errorText(span.error),
    talks ? [conversation(span), folded("Inputs and outputs as traced", values)] : values(),
    span.metadata.length > 0 && folded("Metadata", () => fieldList(span.metadata)),
  ];
}

function callFacts({ name, llm }) {
  const tokens = (kind, word) => llm[kind] > 0 && `${WHOLE.format(llm[kind])} ${word}`;
  return dotted(
    llm.model !== name && llm.model,
    tokens("input_tokens", "tokens in"),
    tokens("cache_read_tokens", "cached"),
    tokens("output_tokens", "out"),
    tokens("reasoning_tokens", "reasoning"),
    llm.cost === null ? "price unknown" : `${dollars(llm.cost)} ${llm.replayed ? "saved" : "spent"}`,
    llm.key && `cassette ${llm.key}`,
  );
}
