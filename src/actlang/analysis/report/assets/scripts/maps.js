// The two maps. Like the flow diagram, each is a scene: see figure.js.

const MAP_MARGIN = 0.86; // The share of the frame that the points fill.
const FEW_ACTIONS = 60; // Up to so many, every action is named, if need be with a leading line.
const LEADER_LENGTHS = [0, 14, 28, 44, 64, 88, 120];
const MOST_LABELS = 90;
const LABEL_TRIES = 500;
const REGIONS_UNTIL_ZOOM = 2.5;
const TRAIL = 6; // The steps before the current one that are drawn boldly.
const EPISODE_INK = 0.07; // The share of the frame that the episodes' dots cover.

const mapScene = {
  height: (width) => clamp(Math.min(0.72 * width, innerHeight - 190), 380, 760),
  unit: (width, height) => [width * MAP_MARGIN, height * MAP_MARGIN],
  home: () => ({ zoom: 1, x: 0.5, y: 0.5 }),
};

const tint = (code) => (code < 0 ? data.neutral : data.palette[code]);

function legendOf({ names: groups, codes, rest }) {
  const members = grouped(codes, (code) => code);
  return [...groups.keys(), -1]
    .filter((code) => members.has(code))
    .map((code) => ({
      colour: tint(code),
      text: `${(groups[code] ?? rest) || "(empty)"} (${count(members.get(code).length)})`,
    }));
}

// Write each region's name over its middle.
function nameRegions(pen, regions) {
  if (pen.camera.zoom > REGIONS_UNTIL_ZOOM) return;
  for (const { name, x, y } of regions) {
    const text = shortened(name, Math.floor(pen.width / 16));
    pen.label(text, ...pen.pixel(x, y), [0, 12, 28], { size: 13, bold: true, spacing: 3 });
  }
}

function describeAction(action) {
  const facts = [];
  if (actions.seen) facts.push(`Seen ${counted(actions.seen[action], "time")}.`);
  if (actions.rare[action]) facts.push("That is too rare to say what it is like.");
  return facts.join(" ");
}

const mostSeen = (actions.seen ?? []).reduce((a, b) => Math.max(a, b), 1);

function actionRadius(action, zoom) {
  const usual = clamp((110 * Math.sqrt(zoom)) / Math.sqrt(actions.x.length), 1.5, 4.5);
  return actions.seen
    ? usual * (0.6 + Math.log1p(actions.seen[action]) / Math.log1p(mostSeen))
    : usual;
}

// An episode's steps as points of the map, which may hold sequences of actions.
function stepsOnMap(steps) {
  if (actions.ngram === 1) return steps;
  const sequence = (end) =>
    steps
      .slice(Math.max(end - actions.ngram, 0), end)
      .map(idOf)
      .join("+");
  return steps.map((_, at) => actionWithId.get(sequence(at + 1)) ?? EDGE);
}

const neighboursOf = (action) =>
  pairsOf(action)
    .map((p) => actions.pairs.second[p])
    .filter(isOnMap);

const actionMap = {
  ...mapScene,
  key: "actions",
  title: "Actions",
  note: actions.note,
  colourings: actions.colourings,

  // On a crowded map, a selected action is shown close up, with its neighbours.
  home({ action }) {
    if (!isOnMap(action) || actions.x.length <= FEW_ACTIONS) return mapScene.home();
    const [x, y] = [actions.x[action], actions.y[action]];
    const reaches = neighboursOf(action).map((other) =>
      Math.hypot(actions.x[other] - x, actions.y[other] - y),
    );
    const typical = reaches.sort((a, b) => a - b)[Math.floor(0.7 * reaches.length)] ?? 0;
    return { zoom: clamp(0.3 / typical, 1.5, 12), x, y };
  },

  paint(pen, selection, colouring) {
    const pixel = (action) =>
      isOnMap(action) ? pen.pixel(actions.x[action], actions.y[action]) : null;
    for (let action = actions.x.length - 1; action >= 0; action--) {
      const [x, y] = pixel(action);
      if (!pen.shows(x, y, 10)) continue;
      const radius = actionRadius(action, pen.camera.zoom);
      pen.circle(x, y, radius, {
        fill: tint(colouring.codes[action]),
        opacity: actions.rare[action] ? 0.3 : 0.8,
      });
      const tip = () => `${nameOf(action)}. ${describeAction(action)}`;
      pen.targets.push({ x, y, radius, action, tip, change: () => ({ action: idOf(action) }) });
    }
    const marked = selection.steps
      ? this.paintRoute(pen, selection, pixel)
      : this.paintNeighbours(pen, selection, pixel);
    this.paintLabels(pen, new Set(marked.filter(isOnMap)));
  },

  // These two return the actions to name first.
  paintNeighbours(pen, { action }, pixel) {
    if (!isOnMap(action)) return [];
    const near = neighboursOf(action);
    pen.line(
      near.flatMap((other) => [pixel(action), pixel(other), null]),
      { stroke: pen.colours.ink, opacity: 0.4 },
    );
    pen.circle(...pixel(action), 10, { stroke: pen.colours.ink, width: 2 });
    return [action, ...near];
  },

  paintRoute(pen, selection, pixel) {
    const { accent, ink, alert } = pen.colours;
    const steps = stepsOnMap(selection.steps);
    const now = Math.min(selection.now ?? selection.odd ?? Infinity, steps.length - 1);
    const trail = steps.slice(Math.max(now - TRAIL, 0), now + 1);
    pen.line(steps.map(pixel), {
      stroke: accent,
      width: 1.4,
      opacity: clamp(5 / Math.sqrt(steps.length), 0.2, 0.7),
    });
    pen.line(trail.map(pixel), { stroke: ink, width: 2 });
    if (pixel(steps[now])) pen.circle(...pixel(steps[now]), 9, { stroke: ink, width: 2 });
    if (pixel(steps[selection.odd]))
      pen.circle(...pixel(steps[selection.odd]), 13, { stroke: alert, width: 3 });
    return trail.reverse();
  },

  paintLabels(pen, marked) {
    const { ink, soft } = pen.colours;
    const few = actions.x.length <= FEW_ACTIONS;
    const visible = pen.targets.filter(({ x, y }) => pen.shows(x, y)).reverse();
    const dots = new Map(visible.map((dot) => [dot.action, dot]));
    if (few) pen.obstacles = visible.map(({ x, y, radius }) => boxAround(x, y, radius, radius));
    const name = ({ x, y, action }, distances, style) =>
      pen.label(shortened(nameOf(action)), x, y, distances, style);
    const outwards = (from) => LEADER_LENGTHS.map((length) => from + length);

    for (const action of marked) {
      if (dots.has(action)) name(dots.get(action), outwards(12), { bold: true, leader: true });
    }
    if (!few && !marked.size) nameRegions(pen, actions.regions);
    for (const dot of visible.slice(0, LABEL_TRIES).filter(({ action }) => !marked.has(action))) {
      if (few)
        name(dot, outwards(dot.radius + 2), { leader: true, colour: marked.size ? soft : ink });
      else if (pen.labels.length < MOST_LABELS)
        name(dot, [1], { size: 11, spacing: 6, colour: soft });
    }
  },
};

// Episodes that lie at one place are one dot, and its area is their number.
const episodesAt = episodes?.x.map(() => []);
episodes?.dot.forEach((dot, episode) => episodesAt[dot].push(episode));

const episodeMap = episodes && {
  ...mapScene,
  key: "episodes",
  title: "Episodes",
  note: episodes.note,
  colourings: episodes.colourings,

  paint(pen, selection, colouring) {
    const area = (EPISODE_INK * pen.width * pen.height) / episodes.ids.length;
    const single = Math.min(Math.sqrt(area / Math.PI), 6);
    episodesAt.forEach((members, dot) => {
      const [x, y] = pen.pixel(episodes.x[dot], episodes.y[dot]);
      const radius = Math.max(single * Math.sqrt(members.length), 1.2);
      if (!pen.shows(x, y, radius)) return;
      this.paintDot(
        pen,
        x,
        y,
        radius,
        members.map((episode) => colouring.codes[episode]),
      );
      const id = episodes.ids[members[0]];
      const alone = members.length === 1;
      const tip = () => (alone ? `Episode ${id}` : counted(members.length, "episode"));
      pen.targets.push({
        x,
        y,
        radius,
        dot,
        tip,
        change: () => (alone ? { episode: id } : { dot: dot + 1 }),
      });
    });
    const selected = selection.dot ?? episodes.dot[selection.episode];
    for (const { x, y, radius, dot } of pen.targets) {
      if (dot === selected) pen.circle(x, y, radius + 5, { stroke: pen.colours.ink, width: 2 });
      if (radius > 13 && episodesAt[dot].length > 1)
        pen.label(count(episodesAt[dot].length), x, y, [0]);
    }
    if (colouring === episodes.colourings[0]) nameRegions(pen, episodes.regions);
  },

  // A dot is cut into a slice for each colour among its episodes.
  paintDot(pen, x, y, radius, codes) {
    let angle = -FULL_TURN / 4;
    for (const [code, same] of grouped(
      codes.sort((a, b) => a - b),
      (code) => code,
    )) {
      const start = angle;
      angle += (FULL_TURN * same.length) / codes.length;
      pen.shape(
        (context) => {
          context.moveTo(x, y);
          context.arc(x, y, radius, start, angle);
        },
        { fill: tint(code), opacity: 0.75 },
      );
    }
  },
};
