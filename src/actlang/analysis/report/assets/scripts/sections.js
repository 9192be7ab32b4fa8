// The findings at the top of the page, and the sections that hold their evidence.

function fill(id, ...nodes) {
  part(id).hidden = false;
  part(id).append(...nodes);
}

function fillTerms(list, rows) {
  for (const [term, text] of Object.entries(rows))
    list.append(make("dt", "", term), make("dd", "", text));
}

function showFindings() {
  for (const { topic, text, steps, evidence } of data.findings) {
    const finding = make("dd", "", text, " ", link(evidence.text, evidence.change));
    if (steps.length) finding.append(chips(steps, MOST_CHIPS));
    part("findings").lastElementChild.append(make("dt", "", topic), finding);
  }
}

function showRoutines(kind, id, introduction) {
  const routines = data.routines?.[kind] ?? [];
  if (!routines.length) return;
  const drawn = (routine) =>
    link("Draw it", leavingEpisodes({ [kind]: routines.indexOf(routine) + 1 }));
  const columns = [
    stepsColumn("Steps", (routine) => routine.steps),
    countColumn("Episodes", (routine) => routine.episodes),
    shareColumn("Share", (routine) => routine.share),
    { ...shortColumn(""), show: drawn },
  ];
  fill(id, make("p", "soft", introduction), table(id, columns, routines, 5));
}

// A section with a choice among comparisons. Returns a function that shows the address's choice.
function comparisonSection(id, key, prompt, comparisons, caution) {
  if (!comparisons.length) return () => {};
  const choice = make(
    "select",
    "",
    ...comparisons.map(({ title, key: value }) => new Option(title, value)),
  );
  choice.addEventListener("change", () => address.go({ [key]: choice.value, at: id }));
  const result = make("div", "");
  fill(id, make("div", "bar", make("label", "", `${prompt} `, choice)), result);
  return () => {
    const chosen = comparisons.find((one) => one.key === address.state[key]) ?? comparisons[0];
    const { verdict, header, rows, clear } = chosen;
    choice.value = chosen.key;
    result.replaceChildren(paragraph(verdict));
    if (!rows.length) return;
    const firstFigure = header.length - 3; // The two groups' values and their difference come last.
    const columns = header.map((title, at) =>
      (at < firstFigure ? textColumn : shortColumn)(title, (row) => row[at]),
    );
    const cut =
      clear > rows.length
        ? `These are the ${count(rows.length)} most certain; actlang compare lists all. `
        : "";
    result.append(
      table(id, columns, rows),
      note(`${cut}The ranges of all differences hold together with 95% confidence. ${caution}`),
    );
  };
}

function showOddEpisodes() {
  if (!episodes?.odd.length) return;
  const columns = [
    episodeColumn("Episode", (oddity) => oddity.episode),
    textColumn("What is odd", (oddity) => oddity.reason),
    countColumn("At step", (oddity) => oddity.step + 1),
  ];
  fill("odd", make("p", "soft", episodes.oddNote), table("odd-episodes", columns, episodes.odd, 5));
}

function showDuplicates() {
  if (!data.duplicates.length) return;
  const columns = [
    actionColumn("Action", (pair) => pair.first),
    actionColumn("May be the same as", (pair) => pair.second),
    shortColumn("Events", (pair) => pair.events.map(count).join(" and ")),
    textColumn("Why", (pair) => pair.reason),
  ];
  const introduction = "Two names that may stand for one action. Check each before you merge them.";
  fill(
    "duplicates",
    make("p", "soft", introduction),
    table("duplicates", columns, data.duplicates, 5),
  );
}

function showClosestPairs() {
  const { closest, pairs } = actions;
  if (!closest.length) return;
  const columns = [
    actionColumn("Action", (p) => actions.starts.findIndex((start) => start > p) - 1),
    actionColumn("Similar action", (p) => pairs.second[p]),
    ...pairColumns(),
  ];
  const introduction = "Actions whose vectors are most alike. Rare actions are left out.";
  fill(
    "pairs",
    make("p", "soft", introduction),
    table("closest-pairs", columns, closest, 5),
    pairKey(closest),
  );
}

function showTransitions() {
  if (!flow) return;
  const columns = [
    actionColumn("From", ([from]) => from, "(the start)"),
    actionColumn("To", ([, to]) => to, "(the end)"),
    countColumn("Times", ([, , times]) => times),
  ];
  fill("transitions", table("transitions", columns, flow.transitions));
}

function showStatistics() {
  fillTerms(part("read").lastElementChild, data.read);
  if (!data.statistics) return;
  part("statistics").hidden = false;
  part("statistics").querySelector("p").textContent = data.statistics.verdict;
  fillTerms(part("statistics").querySelector("dl"), data.statistics.figures);
}
