// Numbers and times for people, and elements that hold them.

/** Strings among `children` become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

/** As `number` in result.py does, so that the page and the terminal show the same digits. */
function number(value, digits = 4) {
  return Math.abs(value) >= 10 ** (digits - 1) ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
}

const withUnit = (value, unit) => `${number(value)}${unit === "%" ? "" : " "}${unit}`;

/** Time from the start, spelt as --from takes it: `42.5s`, `1h20m`. */
function moment(seconds, decimals = 3) {
  const size = Number(Math.abs(seconds).toFixed(decimals));
  const parts = { h: Math.floor(size / 3600), m: Math.floor(size / 60) % 60, s: Number((size % 60).toFixed(decimals)) };
  const text = Object.entries(parts).map(([unit, count]) => (count ? count + unit : "")).join("");
  return text ? (seconds < 0 ? "−" : "") + text : "0s";
}

function between(from, to) {
  const decimals = Math.min(Math.max(Math.ceil(1.5 - Math.log10(to - from)), 0), 3);
  return `${moment(from, decimals)} to ${moment(to, decimals)}`;
}
