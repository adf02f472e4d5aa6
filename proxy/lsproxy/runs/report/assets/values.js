// The user's own text and data: named values, and the messages of a conversation.

const CLIP = 5000;
const DEEPEST = 20;

/** Indents JSON text without parsing it, so that every digit of a number stays as it was. */
function indented(json) {
  if (json.length <= 80) return json;
  let depth = 0;
  let quoted = false;
  const newline = () => "\n" + "  ".repeat(Math.min(depth, DEEPEST));
  return json.replace(/\\.|"|\[\]|\{\}|[[\]{}]|, /g, (token) => {
    if (token === '"') quoted = !quoted;
    if (quoted || token === '"') return token;
    if (token === ", ") return "," + newline();
    if (token.length > 1) return token;
    const opens = "[{".includes(token);
    depth += opens ? 1 : -1;
    return opens ? token + newline() : newline() + token;
  });
}

/** A long text is laid out only when the reader asks for all of it. */
function clipped(selector, text) {
  if (text.length <= CLIP) return h(selector, text);
  const more = h("button.more", { type: "button" }, `Show all ${plural(text.length, "character")}`);
  const element = h(selector, { tabindex: -1 }, text.slice(0, CLIP), more);
  more.addEventListener("click", () => put(element, text).focus({ preventScroll: true }));
  return element;
}

function fieldList(fields) {
  const field = ([name, text, isJson]) => [
    h("dt", name),
    isJson ? clipped("dd.text.code", indented(text)) : clipped("dd.text", text),
  ];
  return h("dl.fields", fields.map(field));
}

const section = (title, ...content) => h("section", h("h3", title), content);
const fieldSection = (title, fields) => fields.length > 0 && section(title, fieldList(fields));
const errorText = (error) => (error ? clipped("div.text.code.error", error) : null);

/** `content` is a function, called when the reader first opens it. */
function folded(title, content) {
  const element = h("details", h("summary", title));
  element.addEventListener("toggle", () => element.append(h("div.folded", content())), { once: true });
  return element;
}

function conversation({ prompt, replies }) {
  const message = (selector) => ({ role, text, reasoning, calls }) =>
    h(
      selector,
      h("span.role", { "data-role": role }, role),
      h(
        "div.said",
        reasoning ? folded("Reasoning", () => clipped("div.text.muted", reasoning)) : null,
        text ? clipped("div.text", text) : null,
        calls.map(([name, given]) => clipped("div.text.code.call", `${name}(${given})`)),
      ),
    );
  return h("div.conversation", prompt.map(message("div.message")), replies.map(message("div.message.reply")));
}
