// Loaded into every Node process through NODE_OPTIONS. It runs outside Jest's sandbox, and loads
// nothing heavy until a call is made.
"use strict";

// NODE_OPTIONS may name a second copy, from another installation.
const LOADED = Symbol.for("lsproxy.preload");

if (process.env.LSPROXY_URL && !globalThis[LOADED]) {
  Object.defineProperty(globalThis, LOADED, { value: true });
  const runners = require("./runners.cjs");
  runners.watch();
  require("./clients.cjs").route(runners.currentTest);

  // See the script in that folder.
  const guard = `${__dirname}/bin:`;
  const { PATH } = process.env;
  if (process.platform !== "win32" && PATH && !PATH.includes(guard))
    process.env.PATH = guard + PATH;
}
