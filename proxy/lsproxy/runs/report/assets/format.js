// Numbers and outcomes, as the page words them.

const WHOLE = new Intl.NumberFormat("en");
const DECIMAL = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const SYMBOLS = { passed: "✓", xpassed: "✓", failed: "✕", error: "!", mixed: "~" };

const plural = (count, noun) => `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
const dotted = (...parts) => parts.filter(Boolean).join(" · ");
const dollars = (sum) => `$${sum && sum < 0.1 ? SMALL.format(sum) : sum.toFixed(2)}`;

function decimal(value) {
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-6)) return value.toExponential(1);
  return (size < 0.1 ? SMALL : DECIMAL).format(value);
}

/** Never 100% with a failure, nor 0% with a pass. */
function percent(share) {
  const tenths = Math.round(share * 1000);
  return `${(share > 0 && share < 1 ? Math.max(1, Math.min(999, tenths)) : tenths) / 10}%`;
}

function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${decimal(seconds / 60)} min`;
}

/** An unknown price is not zero: a sum that lacks some is a lower bound. */
function cost({ calls, unpriced, sum }) {
  if (!unpriced) return dollars(sum);
  return unpriced === calls ? "unknown" : `≥ ${dollars(sum)}`;
}

function outcomeIcon(outcome) {
  const attributes = { "data-outcome": outcome, role: "img", "aria-label": outcome, title: outcome };
  return h("span.outcome", attributes, SYMBOLS[outcome] ?? "–");
}

const sourceBadge = (source, text = source) => h("span.badge", { "data-source": source }, text);
