// Tables that show their first rows, open to all of them, and download as CSV.
//
// A column has a `title`, and `value(row)` gives its plain value for the CSV file, if it has one.
// `show(row)` gives what the page shows, if that is not the value. A `short` column does not wrap.

const FIRST_ROWS = 10;
const MORE_ROWS = 500;
const MOST_CHIPS = 12;

const textColumn = (title, value) => ({ title, value });
const shortColumn = (title, value) => ({ title, value, className: "short" });
const countColumn = (title, value) => ({
  ...shortColumn(title, value),
  show: (row) => count(value(row)),
});

function shareColumn(title, value) {
  const show = (row) => {
    const filled = make("i", "");
    filled.style.width = `${100 * value(row)}%`;
    return make("span", "", make("span", "meter", filled), percent(value(row)));
  };
  return { ...shortColumn(title, (row) => Number(value(row).toPrecision(4))), show };
}

// `edge` is what to call the start or the end of an episode, where the column can hold one.
function actionColumn(title, action, edge = "") {
  return {
    title,
    className: "name",
    value: (row) => (action(row) === EDGE ? edge : names[action(row)]),
    show: (row) => (action(row) === EDGE ? edge : actionLink(action(row))),
  };
}

function episodeColumn(title, episode) {
  const value = (row) => episodes.ids[episode(row)];
  return { title, value, className: "name", show: (row) => episodeLink(episode(row)) };
}

function stepsColumn(title, steps) {
  const value = (row) =>
    steps(row)
      .map((action) => names[action])
      .join(" > ");
  return { title, value, show: (row) => chips(steps(row), MOST_CHIPS) };
}

// Actions in a row, with arrows between them. A run of one action is shown once, with its length.
function chips(steps, most = Infinity) {
  const runs = [];
  for (const action of steps) {
    if (runs.at(-1)?.action === action) runs.at(-1).length++;
    else runs.push({ action, length: 1 });
  }
  const nodes = runs.slice(0, most).flatMap(({ action, length }) => {
    const chip = actionLink(action, "step");
    if (length > 1) chip.append(` ×${length}`);
    return [make("span", "", "→"), chip];
  });
  const hidden = runs.slice(most).reduce((sum, run) => sum + run.length, 0);
  if (hidden) nodes.push(`and ${count(hidden)} more`);
  return make("div", "steps", ...nodes.slice(1));
}

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
function csvCell(value) {
  if (typeof value === "number") return String(value);
  const text = String(value).replace(/[^\S ]/g, " ");
  const safe = /^ *(?!-?[\d.]+$)[=+\-@]/.test(text) ? `'${text}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

function csvFile(shown, rows) {
  const columns = shown.filter(({ value }) => value);
  const lines = [
    columns.map(({ title }) => title),
    ...rows.map((row) => columns.map(({ value }) => value(row))),
  ];
  const text = lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("");
  return new Blob(["\ufeff", text], { type: "text/csv" }); // The mark tells Excel that it is UTF-8.
}

function table(name, columns, rows, first = FIRST_ROWS) {
  const cell = (column, row) => {
    const node = make("td", column.className, (column.show ?? column.value)(row));
    node.dataset.title = column.title;
    return node;
  };
  const body = make("tbody", "");
  const extend = (added) => {
    const next = rows.slice(body.rows.length, body.rows.length + added);
    body.append(
      ...next.map((row) => make("tr", "", ...columns.map((column) => cell(column, row)))),
    );
    const left = rows.length - body.rows.length;
    more.hidden = !left;
    more.textContent =
      left > MORE_ROWS
        ? `Show ${MORE_ROWS} more of ${count(rows.length)}`
        : `Show all ${count(rows.length)}`;
  };
  const more = button("more", "", () => extend(MORE_ROWS));
  const save = button("save", "CSV", () => download(csvFile(columns, rows), `${name}.csv`));
  save.ariaLabel = `Download ${name} as CSV`;
  extend(first);
  const head = make(
    "thead",
    "",
    make("tr", "", ...columns.map((c) => make("th", c.className, c.title))),
  );
  const grid = make("table", columns.length > 3 ? "many" : "", head, body);
  return make("div", "table", grid, make("footer", "", more, save));
}

// The columns that describe a pair of neighbours. Each row is a position in `actions.pairs`.
function pairColumns() {
  const { score, low, high, relation, together, before, after } = actions.pairs;
  const title = actions.metric === "cosine" ? "Similarity" : "Distance";
  const columns = [{ ...shortColumn(title, (p) => score[p]), show: (p) => score[p].toFixed(2) }];
  if (low) {
    columns.push(
      shortColumn("Range", (p) =>
        low[p] === null ? "" : `${low[p].toFixed(2)} to ${high[p].toFixed(2)}`,
      ),
    );
  }
  if (!relation) return columns;
  const relationOf = (p) => actions.relations[relation[p]] ?? { name: "" };
  const tag = (p) => {
    const { name, meaning } = relationOf(p);
    return name && Object.assign(make("span", "tag", name), { title: meaning });
  };
  const shared = (triples, edge) => (p) =>
    records(triples[p] ?? [], 3)
      .map(([other, a, b]) => `${other === EDGE ? edge : nameOf(other)} (${a}%, ${b}%)`)
      .join(", ");
  return [
    ...columns,
    { ...shortColumn("Relation", (p) => relationOf(p).name), show: tag },
    shortColumn("Episodes with both", (p) => (p < together.length ? `${together[p]}%` : "")),
    textColumn("Both come after", shared(before, "the start")),
    textColumn("Both come before", shared(after, "the end")),
  ];
}

// What the words in a table of these pairs mean.
function pairKey(pairs) {
  const { relation } = actions.pairs;
  const used = actions.relations.filter((_, at) => pairs.some((p) => relation?.[p] === at));
  if (!used.length) return "";
  const meanings = used.map(
    ({ name, meaning }) => `“${name}”: ${meaning.replace(/^They are [^:]*: /, "")}`,
  );
  return note(
    `${meanings.join(" ")} “Episodes with both” is a share of those with either. ` +
      "Two shares say how often each of the pair has that action next to it.",
  );
}
