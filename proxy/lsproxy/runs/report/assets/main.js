// Start-up, the filters and the keyboard. The address holds the view, so a link can share it.

function setUpTheme() {
  const apply = (dark) => {
    document.documentElement.style.colorScheme = dark ? "dark" : "light";
    $("theme").setAttribute("aria-pressed", dark);
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => apply(system.matches));
  $("theme").addEventListener("click", () => apply($("theme").getAttribute("aria-pressed") === "false"));
  apply(system.matches);
}

function addOptions(controls, tests, keys) {
  const suites = [...new Set(tests.map((test) => test.suite))].sort();
  for (const suite of suites) controls.suite.append(h("option", { value: suite }, suite));
  controls.suite.hidden = suites.length < 2;
  for (const key of keys) {
    controls.order.append(
      h("option", { value: `lowest ${key}` }, `Lowest ${key} first`),
      h("option", { value: `highest ${key}` }, `Highest ${key} first`),
    );
  }
}

async function main() {
  const headings = await unpack($("headings"));
  showHeadings(headings);
  const tests = await loadTests(headings.length);
  const keys = [...scoresOf(blocks.flatMap((block) => block.rows)).keys()].sort();
  const form = $("filters");
  const filters = () => Object.fromEntries(new FormData(form));
  const list = new TestList(open);
  const busy = (state) => document.querySelector("main").setAttribute("aria-busy", state);
  let queries = 0;
  let remembering;

  // Browsers refuse to change the address as often as a held key repeats.
  function remember() {
    clearTimeout(remembering);
    remembering = setTimeout(() => {
      const view = Object.entries({ ...filters(), test: opened?.node }).filter(([, value]) => value);
      history.replaceState(null, "", `#${new URLSearchParams(view)}`);
    }, 300);
  }

  async function open(test) {
    await openTest(test, close);
    remember();
  }

  function close() {
    closeTest();
    list.element.focus();
    remember();
  }

  async function refresh() {
    const own = ++queries;
    busy(true);
    // Keys typed while the last query ran are read first, so only the newest text is searched.
    await new Promise((resolve) => setTimeout(resolve));
    const found = own === queries && (await query(tests, keys, filters()));
    if (own !== queries) return;
    if (!found.includes(opened)) closeTest();
    showSummary(found, headings.length, keys);
    list.show(found, opened);
    const all = plural(tests.length, "test");
    put($("count"), found.length < tests.length ? `${WHOLE.format(found.length)} of ${all}` : all);
    busy(false);
    remember();
  }

  async function followAddress() {
    busy(true);
    const view = new URLSearchParams(location.hash.slice(1));
    for (const control of form.querySelectorAll("[name]")) control.value = view.get(control.name) ?? "";
    const test = tests.find(({ node }) => node === view.get("test"));
    if (test) await open(test);
    else closeTest();
    await refresh();
  }

  addOptions(form.elements, tests, keys);
  form.addEventListener("input", refresh);
  form.elements.search.addEventListener("focus", loadTexts);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    list.element.focus();
  });
  list.element.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter" || !list.tests.length) return;
    if (list.index < 0) list.select(0);
    await open(list.tests[list.index]);
    $("test").focus();
  });
  addEventListener("keydown", (event) => {
    if (event.target === form.elements.search) return;
    if (event.target === document.body) list.move(event);
    if (event.key === "Escape") close();
    if (event.key === "/") {
      event.preventDefault();
      form.elements.search.select();
    }
  });
  addEventListener("hashchange", followAddress);
  await followAddress();
}

setUpTheme();
main().catch((error) => {
  put($("count"), `This report cannot be read (${error.message}). Write it again with lsproxy report.`);
  throw error;
});
