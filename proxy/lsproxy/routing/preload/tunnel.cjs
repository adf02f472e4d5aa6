// A connection to a server, made through the proxy. There is no other way out: if the proxy is
// down, the connection fails.
"use strict";

const net = require("net");
const { Duplex } = require("stream");

const LABEL = "lsproxy-test";
// Read once, as a test may clear the environment.
const proxy = new URL(process.env.LSPROXY_URL);
const exempt = (process.env.no_proxy ?? process.env.NO_PROXY ?? "").toLowerCase().split(/[\s,]+/);
const dial = net.connect;
// The servers whose traffic the proxy has said that it reads, and so takes a label out of.
const readServers = new Set([proxy.host]);

function authority(host, port) {
  return `${net.isIPv6(host) ? `[${host}]` : host}:${port}`.toLowerCase();
}

function isProxied(host, port) {
  const server = authority(host, port);
  const names = [host.toLowerCase(), server].map((name) => `.${name}`);
  const covers = (entry) => names.some((name) => name.endsWith(entry.replace(/^\*?\.?/, ".")));
  return (
    server !== proxy.host && !exempt.some((entry) => entry === "*" || (entry && covers(entry)))
  );
}

// A real socket, which can be written to at once. Its reader never sees the proxy's reply.
function open(host, port, headers) {
  const server = authority(host, port);
  const socket = dial({ host: proxy.hostname, port: proxy.port, noDelay: true });
  const lines = Object.entries({ host: server, ...headers })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`CONNECT ${server} HTTP/1.1\r\n${lines.join("")}\r\n`);
  socket.prependOnceListener("error", (error) => {
    if (error.syscall === "connect") {
      error.message += `. lsproxy is not running there, so nothing was sent to ${server}.`;
    }
  });

  let reply = "";
  socket.push = (data) => {
    reply += data?.toString("latin1") ?? "";
    const end = reply.indexOf("\r\n\r\n");
    if (end < 0 && data) return true;
    const [head, rest] = [reply.slice(0, end), reply.slice(end + 4)];
    if (end < 0 || !head.startsWith("HTTP/1.1 200")) {
      const length = Number(/^content-length: (\d+)/im.exec(head)?.[1]);
      if (data && rest.length < length) return true;
      socket.destroy(refusal(server, rest));
      return false;
    }
    if (/^lsproxy-reads:/im.test(head)) readServers.add(server);
    delete socket.push;
    return rest ? socket.push(Buffer.from(rest, "latin1")) : true;
  };
  return socket;
}

// With the code that a test expects of a server that is not there.
function refusal(server, reason) {
  const error = new Error(`connect ECONNREFUSED ${server}, through lsproxy. ${reason}`);
  return Object.assign(error, { code: "ECONNREFUSED" });
}

// TLS would take over a socket's handle, and so read the proxy's reply. It cannot do so to this.
function asStream(socket) {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (data, _, done) => socket.write(data, (error) => error || done()),
    final: (done) => socket.end(() => done()),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  socket.on("data", (data) => stream.push(data) || socket.pause());
  socket.on("end", () => stream.push(null));
  socket.on("error", (error) => stream.destroy(error));
  return stream;
}

module.exports = { LABEL, asStream, authority, isProxied, open, readServers };
