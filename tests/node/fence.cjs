// In the NODE_OPTIONS of every Node that these tests start: no name but loopback resolves.
const dns = require("dns");

const lookup = dns.lookup;
dns.lookup = (host, ...rest) => {
  if (/^(localhost$|127\.|::1?$)/.test(host)) return lookup(host, ...rest);
  process.nextTick(rest.at(-1), new Error(`the tests reach only loopback, not ${host}`));
};
process.env.FENCED = "yes";
