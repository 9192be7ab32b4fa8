// The panel beside the figure, which describes whatever is selected.

const FIRST_BESIDE = 5;

function panelHeading(text) {
  const close = button("", "Close", () => address.go(NO_SELECTION));
  return make("div", "bar", make("h2", "", text), close);
}

function overviewPanel() {
  const columns = [actionColumn("Action", (action) => action)];
  if (actions.seen) columns.push(countColumn("Events", (action) => actions.seen[action]));
  return [
    make("h2", "", actions.seen ? "Most frequent actions" : "Actions"),
    make("p", "soft", "Choose one, here or in the picture, to see how it is used."),
    table("actions", columns, range(0, actions.x.length), 14),
  ];
}

// The actions just before or after one, each with its share of that action's events.
function besideTable(action, side, edge) {
  const rows = records(data.beside[side][action], 2);
  const events = data.beside.events[action];
  const columns = [
    actionColumn(`Just ${side} it`, ([other]) => other, edge),
    countColumn("Times", ([, times]) => times),
    shareColumn("Share", ([, times]) => times / events),
  ];
  const rest = events - rows.reduce((sum, [, times]) => sum + times, 0);
  return [
    make("h3", "", `What comes ${side}`),
    table(`actions-${side}`, columns, rows, FIRST_BESIDE),
    rest ? note(`Past these ${rows.length}, rarer actions make up ${percent(rest / events)}.`) : "",
  ];
}

function trustIn(action) {
  if (data.structured === false) return "The order has no structure, so these may be accidents.";
  if (actions.rare[action]) return "It is so rare that these may be accidents.";
  const stable = actions.stable?.[action] ?? null;
  if (stable === null) return "";
  return stable
    ? "These are stable: two halves of the log agree on them."
    : "These are unstable: two halves of the log disagree on them.";
}

function neighbourTable(action) {
  const pairs = pairsOf(action);
  const rare = actions.rareNeighbours[action] ?? [];
  const nodes = [make("h3", "", "Actions that are most like it")];
  if (pairs.length) {
    const columns = [actionColumn("Action", (p) => actions.pairs.second[p]), ...pairColumns()];
    nodes.push(
      make("p", "soft", trustIn(action)),
      table("similar-actions", columns, pairs),
      pairKey(pairs),
    );
  } else if (!rare.length) {
    nodes.push(paragraph("Nothing is known to be like it."));
  }
  if (rare.length) {
    const links = rare.flatMap((other) => [", ", actionLink(other)]).slice(1);
    nodes.push(make("p", "note", "Close, but too rare to trust: ", ...links));
  }
  return nodes;
}

function actionPanel({ action }) {
  const id = idOf(action);
  const facts = [id === names[action] ? "" : `Its id is ${id}.`, describeAction(action)];
  const nodes = [panelHeading(nameOf(action)), make("p", "soft", facts.join(" "))];
  if (data.outcomes.some((outcome) => outcome.key === id)) {
    nodes.push(link("What leads to it?", { outcome: id, at: "outcomes" }));
  }
  if (data.beside?.events[action]) {
    nodes.push(
      ...besideTable(action, "before", "(the start)"),
      ...besideTable(action, "after", "(the end)"),
    );
  }
  return isOnMap(action) ? [...nodes, ...neighbourTable(action)] : nodes;
}

function episodeTable(members) {
  const columns = [
    episodeColumn("Episode", (episode) => episode),
    countColumn("Steps", (episode) => pathOf(episode).length),
  ];
  return table("episodes", columns, members, FIRST_BESIDE);
}

function episodePanel({ episode, steps, whole, odd }) {
  const { skipped, length } = pathOf(episode);
  const toStep = (at) => address.adjust({ step: skipped + at + 1 });
  const buttons = steps.map((action, at) =>
    button(at === odd ? "step odd" : "step", nameOf(action), () => toStep(at)),
  );
  if (odd === steps.length) buttons.push(make("span", "step odd", "(the end)"));
  const strip = Object.assign(make("div", "steps", ...buttons), { id: "episode-steps" });
  const slider = Object.assign(make("input", ""), {
    type: "range",
    min: 0,
    max: steps.length - 1,
    ariaLabel: "Step",
  });
  slider.addEventListener("input", () => toStep(slider.valueAsNumber));

  const facts = episodes.colourings
    .slice(1)
    .filter(({ codes }) => codes[episode] >= 0)
    .map(({ by, names: values, codes }) => `${by}: ${values[codes[episode]]}`);
  const twins = range(0, episodes.ids.length).filter(
    (other) => other !== episode && pathOf(other) === pathOf(episode),
  );
  const nodes = [
    panelHeading(`Episode ${episodes.ids[episode]}`),
    make("p", "soft", [counted(length, "step"), ...facts].join("; ")),
  ];
  if (odd !== null) nodes.push(paragraph(`What is odd, in red: ${oddityOf.get(episode).reason}.`));
  if (steps.length) nodes.push(make("div", "bar", slider, make("span", "soft short")), strip);
  if (!whole)
    nodes.push(
      note(`The page holds steps ${count(skipped + 1)} to ${count(skipped + steps.length)}.`),
    );
  if (twins.length)
    nodes.push(
      make("h3", "", `${counted(twins.length, "other episode")} on this page with the same path`),
      episodeTable(twins),
    );
  return nodes;
}

// Mark the current step. The panel is not rebuilt for this, so the slider stays in the hand.
function showStep({ episode, steps, odd, now }) {
  const strip = part("episode-steps");
  if (!strip) return;
  const { skipped, length } = pathOf(episode);
  const at = Math.min(now ?? odd ?? Infinity, steps.length - 1);
  const slider = part("panel").querySelector("input");
  slider.value = at;
  slider.nextSibling.textContent = `Step ${count(skipped + at + 1)} of ${count(length)}`;
  strip.querySelector(".now")?.classList.remove("now");
  strip.children[at].classList.add("now");
  if ((now ?? odd) === null) return; // An ordinary episode is read from its start.
  strip.scrollTop = strip.children[at].offsetTop - strip.clientHeight / 2;
}

function routinePanel({ kind, routine, steps }) {
  const verb = kind === "path" ? "take exactly this path" : "hold this sequence";
  return [
    panelHeading(kind === "path" ? "A common path" : "A recurring sequence"),
    paragraph(`${counted(routine.episodes, "episode")} (${percent(routine.share)}) ${verb}.`),
    chips(steps),
    make("p", "note", "An example is episode ", episodeLink(routine.example), "."),
  ];
}

function dotPanel({ dot }) {
  const members = episodesAt[dot];
  const byPath = [...grouped(members, pathOf).values()].sort((a, b) => b.length - a.length);
  const columns = [
    stepsColumn("Path", ([episode]) => pathOf(episode).steps),
    countColumn("Episodes", (same) => same.length),
    shareColumn("Share", (same) => same.length / members.length),
    { ...episodeColumn("Example", ([episode]) => episode), className: "short" },
  ];
  return [
    panelHeading(`${counted(members.length, "episode")} at one place`),
    table("paths", columns, byPath, FIRST_BESIDE),
  ];
}

const PANELS = {
  nothing: overviewPanel,
  action: actionPanel,
  episode: episodePanel,
  path: routinePanel,
  sequence: routinePanel,
  dot: dotPanel,
};

function showPanel(selection) {
  part("panel").replaceChildren(...PANELS[selection.kind](selection));
  part("panel").classList.toggle("selected", selection.kind !== "nothing");
  part("panel").scrollTop = 0;
}
