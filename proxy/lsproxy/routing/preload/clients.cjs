// Sends Node's HTTP clients through the proxy where they dial, so that a client with an agent or
// a dispatcher of its own goes too. A database's connection is not HTTP, and is left alone.
"use strict";

const channels = require("diagnostics_channel");
const http = require("http");
const https = require("https");
const net = require("net");
const tls = require("tls");
const { LABEL, asStream, authority, isProxied, open, readServers } = require("./tunnel.cjs");

const HTTPS_PORT = 443;

// `currentTest` gives the label of the test that is running, if one is.
function route(currentTest) {
  let announced = false; // an HTTP client is about to dial

  // Nothing, for a connection that is not ours to make.
  function tunnel(options, isHttp, headers) {
    const [host, port] = [options.host || "localhost", options.port];
    const wanted = (announced || isHttp) && port && !options.socket && !options.path;
    announced = false;
    if (wanted && isProxied(host, port)) {
      return open(host, port, { [LABEL]: currentTest(), ...headers });
    }
  }

  const agentIsPlain = http.Agent.prototype.createConnection === net.connect; // before Node 22
  replace(net, "connect", (original, args) => {
    const [options, connected] = normalized(args);
    const socket = tunnel(options, false);
    if (!socket) return original(args);
    if (options.timeout) socket.setTimeout(options.timeout);
    return connected ? socket.once("connect", connected) : socket;
  });

  replace(tls, "connect", (original, args) => {
    const [options, connected] = normalized(args);
    const protocols = Array.isArray(options.ALPNProtocols) ? options.ALPNProtocols : [];
    const onlyHttp2 = protocols.includes("h2") && !protocols.includes("http/1.1");
    const headers = onlyHttp2 ? { "user-agent": "node-http2" } : {};
    const socket = tunnel(options, Number(options.port) === HTTPS_PORT, headers);
    if (!socket) return original(args);
    const secure = original([{ ...options, socket: asStream(socket) }, connected]);
    if (options.timeout) secure.setTimeout(options.timeout);
    // An idle connection must not keep the process alive.
    secure.ref = () => socket.ref() && secure;
    secure.unref = () => socket.unref() && secure;
    return secure;
  });

  net.createConnection = net.connect;
  if (agentIsPlain) http.Agent.prototype.createConnection = net.connect;
  for (const { Agent } of [http, https]) {
    replace(Agent.prototype, "createConnection", (original, args) => {
      announced = true;
      try {
        return original(args);
      } finally {
        announced = false;
      }
    });
  }
  // Every copy of undici, and so `fetch`, says this just before it dials.
  channels.subscribe("undici:client:beforeConnect", () => {
    announced = true;
    Promise.resolve().then(() => (announced = false));
  });

  // A new connection has its label in the CONNECT. One that is kept may serve another test.
  // A client's own tunnel gets none, as its later calls could not correct it.
  function label({ method }, host, port, addHeader) {
    const test = method !== "CONNECT" && readServers.has(authority(host, port)) && currentTest();
    if (test) addHeader(LABEL, test);
  }

  channels.subscribe("undici:request:create", ({ request }) => {
    if (!URL.canParse(request.origin)) return;
    const { hostname, port, protocol } = new URL(request.origin);
    const usual = protocol === "https:" ? HTTPS_PORT : 80;
    label(request, hostname, port || usual, request.addHeader.bind(request));
  });
  replace(http.Agent.prototype, "addRequest", (original, args) => {
    const [request, { host, port }] = args;
    if (!request.headersSent) label(request, host, port, request.setHeader.bind(request));
    return original(args);
  });

  require("module").syncBuiltinESMExports();
}

function replace(owner, name, replacement) {
  const original = owner[name];
  owner[name] = function (...args) {
    return replacement((given) => original.apply(this, given), args);
  };
}

// (options, listener), from (options) or (port, host, options), each with a listener or not.
function normalized(args) {
  const [port, host] = args;
  const isPort = typeof port !== "object" && Number(port) > 0;
  const positional = isPort ? { port, host: typeof host === "string" ? host : undefined } : {};
  const options = args.find((arg) => arg && typeof arg === "object");
  return [{ ...positional, ...options }, args.find((arg) => typeof arg === "function")];
}

module.exports = { route };
