// What Python wrote into the page. An action is its position in `names`, and an episode is its
// position in `episodes.ids`. The actions on the map come first.

const data = JSON.parse(part("data").textContent);
const { actions, episodes, flow, names } = data;
const EDGE = -1; // In place of an action: the start or the end of an episode.

const nameOf = (action) => (names[action].trim() ? names[action] : "(empty)");
const idOf = (action) => data.ids[action] ?? names[action];
const isOnMap = (action) => action >= 0 && action < actions.x.length;
const isDescribed = (action) => action >= 0 && action < data.described;
const actionWithId = new Map(range(0, data.described).map((action) => [idOf(action), action]));
const episodeWithId = new Map(episodes?.ids.map((id, episode) => [id, episode]));
const pathOf = (episode) => episodes.paths[episodes.path[episode]];
const oddityOf = new Map(episodes?.odd.map((oddity) => [oddity.episode, oddity]));

// Positions in `actions.pairs` of an action's nearest.
const pairsOf = (action) =>
  isOnMap(action) ? range(actions.starts[action], actions.starts[action + 1]) : [];

// What the address selects. It is one thing at most, so the figure and the panel always agree.
// `steps` are the actions to draw as a route, and `whole` says that they are a whole episode.
function selectionOf(state) {
  if (actionWithId.has(state.action)) {
    return { kind: "action", action: actionWithId.get(state.action) };
  }
  if (episodeWithId.has(state.episode)) {
    const episode = episodeWithId.get(state.episode);
    const { steps, skipped, length } = pathOf(episode);
    const oddity = oddityOf.get(episode);
    const odd = oddity ? oddity.step - skipped : null;
    const now = clamp(Math.trunc(state.step) - 1 - skipped, 0, steps.length - 1);
    const whole = steps.length === length;
    return { kind: "episode", episode, steps, whole, odd, now: now >= 0 ? now : null };
  }
  for (const kind of ["path", "sequence"]) {
    const routine = data.routines?.[kind][state[kind] - 1];
    if (routine) return { kind, routine, steps: routine.steps, whole: kind === "path" };
  }
  const dot = state.dot - 1;
  if (episodes?.x[dot] !== undefined) return { kind: "dot", dot };
  return { kind: "nothing" };
}
