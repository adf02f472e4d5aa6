// What Jest or Vitest is running. Neither tells a preload, so this reads the state that each keeps
// on its tests' global object. If that is not found, calls belong to the command's one scope.
"use strict";

const vm = require("vm");

const JEST_EXPECT = Symbol.for("$$jest-matchers-object");
const VITEST = "__vitest_worker__";
const LANGSMITH = ["LANGSMITH", "LANGCHAIN"];

let sandboxes = []; // weakly held, or Jest would keep every test file in memory
const runs = new WeakMap(); // an id for each run of a file

function watch() {
  const createContext = vm.createContext;
  vm.createContext = function (...args) {
    const context = createContext.apply(this, args);
    // Jest has loaded its configuration by now, and is about to copy the environment.
    keepLangSmithLocal();
    if (sandboxes.length % 1024 === 1023) sandboxes = sandboxes.filter((each) => each.deref());
    sandboxes.push(new WeakRef(context));
    return context;
  };
  if (process.env.VITEST) keepLangSmithLocal();
}

// With no key, langsmith/jest would fail every test on LangSmith's refusal.
function keepLangSmithLocal() {
  const { env } = process;
  const hasKey = LANGSMITH.some((prefix) => env[`${prefix}_API_KEY`]?.trim());
  if (env.LSPROXY_LANGSMITH !== "local" || hasKey || env.LANGSMITH_TEST_TRACKING === "true") return;
  for (const prefix of LANGSMITH) {
    for (const name of ["TEST_TRACKING", "TRACING", "TRACING_V2"])
      env[`${prefix}_${name}`] = "false";
  }
}

// As a header's value: the run's id, the file, and the titles that lead to the test.
function currentTest() {
  const found = inVitest(globalThis) ?? inSandbox();
  if (!found) return undefined;
  const { state, file, titles } = found;
  if (!runs.has(state)) runs.set(state, require("crypto").randomUUID());
  return encodeURIComponent(JSON.stringify([runs.get(state), file, ...titles]));
}

function inSandbox() {
  while (sandboxes.length) {
    const context = sandboxes.at(-1).deref();
    const global = context && vm.runInContext("globalThis", context);
    const found = global && (inVitest(global) ?? inJest(global));
    if (found) return found;
    sandboxes.pop(); // a test's own, or a library's
  }
}

function inJest(global) {
  const expect = global[JEST_EXPECT]?.state;
  const symbols = Object.getOwnPropertySymbols(global);
  const state = global[symbols.find((symbol) => symbol.description === "JEST_STATE_SYMBOL")];
  if (!state || !expect?.testPath) return undefined;
  const titles = [];
  for (let at = state.currentlyRunningTest; at?.parent; at = at.parent) titles.unshift(at.name);
  // Of tests that run at once, only the caller's async context tells which this is.
  const caller = expect.currentTestIdentity?.();
  const concurrent = (!caller || caller.concurrent) && expect.currentConcurrentTestName?.();
  return { state, file: expect.testPath, titles: concurrent ? [concurrent] : titles };
}

function inVitest(global) {
  const { current, filepath } = global[VITEST] ?? {};
  if (!filepath) return undefined;
  const titles = [];
  if (current?.type === "test" && !current.concurrent) {
    for (let task = current; task && task !== task.file; task = task.suite)
      titles.unshift(task.name);
  }
  return { state: current?.file ?? global[VITEST], file: filepath, titles };
}

module.exports = { currentTest, watch };
