// The report: its opening, the two maps, and what a click on either shows.

const data = JSON.parse(document.getElementById("data").textContent);
const { actions, episodes, names, palette, neutral } = data;
const { pairs } = actions;
const ALERT = "#c22f47";
const TRAIL = 6; // Steps of a path that are drawn boldly.
const STABLE = actions.colours.find((colour) => colour.by === "stability")?.codes;
const SCORE = actions.metric === "cosine" ? "Cosine" : "Distance";

const part = (id) => document.getElementById(id);
const name = (i) => (names[i].trim() ? names[i] : "(empty)");
const onMap = (i) => i < actions.x.length;
const link = (i) => (onMap(i) ? button("link", name(i), () => showAction(i, true)) : name(i));
const range = (start, stop) => Array.from({ length: stop - start }, (_, i) => start + i);
const neighboursOf = (i) => range(actions.starts[i], actions.starts[i + 1]);

function table(header, rows) {
  const line = (tag, cells) => make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  const body = make("table", "", line("th", header), ...rows.map((row) => line("td", row)));
  return make("div", "scroll", body);
}

function heading(text, back, action) {
  return make("div", "bar", make("h2", "", text), button("link", back, action));
}

// A pair of neighbours: its score and, given a log, the evidence.
function pairTable(header, rows) {
  const shared = (flat) => make("div", "", ...range(0, flat.length / 3).map((n) => {
    const [other, first, second] = flat.slice(3 * n);
    return make("div", "", name(other), " ", make("span", "soft number", `${first}%, ${second}%`));
  }));
  const cells = (p) => {
    const score = make("div", "number", pairs.score[p].toFixed(2));
    if (pairs.low) score.append(make("div", "soft", `${pairs.low[p].toFixed(2)} to ${pairs.high[p].toFixed(2)}`));
    if (!pairs.relation) return [score, pairs.rare[p] ? make("span", "tag", "too rare") : ""];
    const [relation, meaning] = actions.relations[pairs.relation[p]];
    const tag = make("span", `tag ${relation}`, relation);
    tag.title = meaning;
    const together = make("div", "soft number", `${pairs.together[p]}% together`);
    return [score, make("div", "", tag, together), shared(pairs.before[p]), shared(pairs.after[p])];
  };
  const more = pairs.relation ? ["Relation", "Both follow", "Both precede"] : [""];
  const key = [
    pairs.low && "Under each cosine is its range over random halves of the episodes.",
    pairs.relation && "Substitutes stand in the same places; companions occur together. " +
      "“Together” counts episodes with both, of those with either. " +
      "Two percentages are how often each of the pair has that action beside it.",
  ];
  return [
    table([header, SCORE, ...more], rows.map(([first, p]) => [first, ...cells(p)])),
    make("p", "note", key.filter(Boolean).join(" ")),
  ];
}

// Pairs are ranked by their worst half, so that a lucky cosine does not come first.
function showClosest() {
  const sign = actions.metric === "cosine" ? 1 : -1, merit = pairs.low ?? pairs.score;
  const found = new Map();
  for (const i of actions.x.keys()) {
    for (const p of neighboursOf(i)) {
      const j = pairs.action[p], key = `${Math.min(i, j)} ${Math.max(i, j)}`;
      if (!actions.rare[i] && !pairs.rare[p] && !found.has(key)) found.set(key, [i, p]);
    }
  }
  const best = [...found.values()].sort((a, b) => sign * (merit[b[1]] - merit[a[1]])).slice(0, 8);
  const rows = best.map(([i, p]) => [make("div", "", link(i), make("div", "", link(pairs.action[p]))), p]);
  const doubt = data.structured === false ? "The order has no structure, so these pairs may be accidents. " : "";
  const hint = rows.length ? "Rare actions are left out." : "Every action is too rare to rank.";
  part("action-detail").replaceChildren(
    make("h2", "", "Closest pairs"),
    make("p", "soft", `${doubt}${hint} Click an action on the map for its own neighbours.`),
    ...(rows.length ? pairTable("Pair", rows) : []),
  );
}

function describeAction(i) {
  const facts = actions.seen ? [`seen ${count(actions.seen[i])} time${actions.seen[i] === 1 ? "" : "s"}`] : [];
  if (actions.rare[i]) facts.push("too rare for its place or neighbours to be trusted");
  if (STABLE?.[i] >= 0) facts.push(`${STABLE[i] ? "unstable" : "stable"} neighbours (${actions.stability[i].toFixed(2)})`);
  return facts.join("; ");
}

function showAction(i, travel) {
  const own = neighboursOf(i), near = own.map((p) => pairs.action[p]).filter(onMap);
  part("action-detail").replaceChildren(
    heading(name(i), "Closest pairs", () => { showClosest(); actionMap.show([], []); }),
    make("p", "soft", describeAction(i)),
    ...(own.length
      ? pairTable("Nearest by vector", own.map((p) => [link(pairs.action[p]), p]))
      : [make("p", "", "It never occurs beside another action, so nothing is known to be like it.")]),
  );
  const spokes = actionMap.line(near.flatMap((j) => [i, j, -1]), "rgba(28,36,48,0.4)", 1);
  actionMap.show([spokes, actionMap.rings([i], INK, 19)], [i, ...near]);
  if (travel) actionMap.view(actionMap.around([i, ...near], 0.4));
}

function oddStep({ steps, odd, usual, skipped }) {
  const where = odd + skipped ? `after ${name(steps[odd - 1])}` : "at the start";
  return `Step ${count(odd + skipped + 1)}: ${name(steps[odd])} ${where}, where ${name(usual)} is more usual.`;
}

function showUnusual() {
  const rows = episodes.unusual.map((e) => {
    const episode = episodes.list[e];
    return [button("link", episode.id, () => showEpisode(e)), episode.score.toFixed(1), oddStep(episode)];
  });
  part("episode-detail").replaceChildren(
    make("h2", "", "Unusual episodes"),
    make("p", "soft", "Ranked by the log odds that their order is random. Click an episode, here " +
      "or on its map, to draw it as a path through the actions."),
    rows.length ? table(["Episode", "Score", "Most surprising step"], rows) : "No step is a surprise.",
  );
}

function showEpisode(e) {
  const episode = episodes.list[e], { steps, odd, skipped, length } = episode;
  const slider = make("input", "");
  Object.assign(slider, { type: "range", min: 0, max: Math.max(steps.length - 1, 0), ariaLabel: "Step" });
  const place = make("span", "soft number");
  const chips = steps.map((i, at) => button(at === odd ? "odd" : "", name(i), () => go(at)));
  const strip = make("div", "steps", ...chips);

  function go(at) {
    slider.value = at;
    place.textContent = `Step ${count(skipped + at + 1)} of ${count(length)}`;
    chips.forEach((chip, n) => chip.classList.toggle("now", n === at));
    strip.scrollTop = chips[at].offsetTop - strip.clientHeight / 2;
    const trail = steps.slice(Math.max(at - TRAIL, 0), at + 1);
    const strength = Math.min(Math.max(5 / Math.sqrt(steps.length), 0.2), 0.7);
    const overlay = [actionMap.line(steps, `rgba(47,111,208,${strength})`, 1.2), actionMap.line(trail, INK, 2)];
    if (odd !== null) {
      overlay.push(actionMap.line(steps.slice(Math.max(odd - 1, 0), odd + 1), ALERT, 3));
      overlay.push(actionMap.rings([steps[odd]], ALERT, 25));
    }
    actionMap.show([...overlay, actionMap.rings([steps[at]], INK, 17)], trail.reverse());
  }

  const facts = episodes.colours.slice(1, 7).filter(({ codes }) => codes[e] >= 0)
    .map(({ by, names: values, codes }) => `${by}: ${values[codes[e]]}`);
  const back = () => { showUnusual(); actionMap.show([], []); episodeMap.show([], []); };
  part("episode-detail").replaceChildren(
    heading(`Episode ${episode.id}`, "Unusual episodes", back),
    make("p", "soft", [`log odds of a random order: ${episode.score.toFixed(1)}`, ...facts].join("; ")),
    make("p", "", odd === null ? "No step is a surprise." : `Most surprising, in red. ${oddStep(episode)}`),
    make("div", "bar", slider, place),
    strip,
    make("p", "note", steps.length < length
      ? `A part: steps ${count(skipped + 1)} to ${count(skipped + steps.length)} of ${count(length)}.` : ""),
  );
  slider.addEventListener("input", () => go(slider.valueAsNumber));
  episodeMap.show([episodeMap.rings([e], INK, 16)], []);
  actionMap.view(actionMap.home);
  if (steps.length) go(odd ?? steps.length - 1);
}

function showComparison(at) {
  const { verdict, header, rows } = data.comparisons[at];
  part("comparison").replaceChildren(
    make("p", "", verdict),
    rows.length ? table(header, rows) : "",
    make("p", "note", "The intervals of all differences hold together with 95% confidence. " +
      "A difference is not a cause."),
  );
}

document.title = `${data.title} · actlang`;
part("title").textContent = data.title;
part("verdict").classList.add({ true: "yes", false: "no", null: "unknown" }[data.structured]);
part("verdict").children[0].textContent = data.verdict[0];
part("verdict").children[1].textContent = data.verdict.slice(1).join(" ");
for (const id of ["read", "figures"]) {
  for (const [term, text] of Object.entries(data[id] ?? {})) {
    part(id).append(make("dt", "", term), make("dd", "", text));
  }
}
document.body.classList.toggle("alone", !episodes);
part("episodes").hidden = part("episode-detail").hidden = !episodes;
part("comparisons").hidden = !data.comparisons.length;

const dot = (points) => Math.min(Math.max(110 / Math.sqrt(points), 3), 9);
const mostSeen = Math.log(2 + (actions.seen ?? []).reduce((a, b) => Math.max(a, b), 0));
const actionMap = new PointMap(part("actions"), actions, {
  palette, neutral, name, labelled: true, pick: showAction,
  describe: (i) => [name(i), describeAction(i)].filter(Boolean).join(": "),
  size: (i) => dot(actions.x.length) * (actions.seen ? 0.7 + Math.log(1 + actions.seen[i]) / mostSeen : 1),
  faint: (i) => actions.rare[i],
});
const episodeMap = episodes && new PointMap(part("episodes"), episodes, {
  palette, neutral, labelled: false, pick: showEpisode,
  name: (e) => episodes.list[e].id,
  describe: (e) => `${episodes.list[e].id}: ${count(episodes.list[e].length)} steps`,
  size: () => dot(episodes.x.length) + 2,
  faint: () => false,
});
showClosest();
if (episodes) showUnusual();
if (data.comparisons.length) {
  const select = part("comparisons").querySelector("select");
  data.comparisons.forEach(({ by }) => select.append(new Option(by)));
  select.addEventListener("change", () => showComparison(select.selectedIndex));
  showComparison(0);
}
Promise.all([actionMap.ready, episodeMap?.ready]).then(() => document.body.classList.add("ready"));
