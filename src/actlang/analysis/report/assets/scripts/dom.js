// Helpers for building the page. Text is only ever added as text nodes, never as markup.

const part = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function button(className, text, onClick) {
  const node = make("button", className, text);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

const note = (text) => make("p", "note", text);
const paragraph = (text) => make("p", "", text);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const range = (start, stop) => Array.from({ length: stop - start }, (_, i) => start + i);
const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// A share is never rounded to "0%" or "100%" unless it is exactly that.
function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${Math.round(100 * share)}%`;
}

function download(blob, name) {
  const anchor = make("a", "");
  anchor.href = URL.createObjectURL(blob);
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

// Cut a flat list into records of `size` values.
const records = (values, size) =>
  range(0, values.length / size).map((n) => values.slice(n * size, (n + 1) * size));

// A Map from each key to the items that have it.
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
