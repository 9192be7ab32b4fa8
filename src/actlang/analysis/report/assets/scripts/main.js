// Build the page once, and then keep it in step with the address.

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (address.state.theme ? address.state.theme === "dark" : darkSystem.matches);

// Returns a function that calls `show` only if `depends()` gives something new.
function whenChanged(depends, show) {
  let last;
  return () => {
    const now = JSON.stringify(depends());
    if (now !== last) show();
    last = now;
  };
}

function showTheme() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  part("theme").textContent = isDark() ? "Light" : "Dark";
}

document.title = `${data.title} · actlang`;
part("title").textContent = data.title;
part("size").textContent = data.size;
showFindings();
showRoutines("path", "paths", data.routines?.note);
showRoutines(
  "sequence",
  "sequences",
  "Runs of actions that recur within episodes far more often than by chance.",
);
const showGroups = comparisonSection(
  "groups",
  "by",
  "Compare by",
  data.comparisons,
  "A difference is not a cause.",
);
const showOutcome = comparisonSection(
  "outcomes",
  "outcome",
  "Episodes that reach",
  data.outcomes,
  "What comes before an action need not be its cause.",
);
showOddEpisodes();
showDuplicates();
showClosestPairs();
showTransitions();
showStatistics();
setUpFigure();
setUpSearch();

const selected = () =>
  ["action", "episode", "path", "sequence", "dot"].map((key) => address.state[key]);
const updates = [
  whenChanged(isDark, showTheme),
  whenChanged(() => [figure.scene.key, figure.colouring?.by], showFigureControls),
  whenChanged(selected, () => showPanel(selectionOf(address.state))),
  whenChanged(
    () => [selected(), address.state.step],
    () => showStep(selectionOf(address.state)),
  ),
  whenChanged(() => [address.state.by], showGroups),
  whenChanged(() => [address.state.outcome], showOutcome),
  whenChanged(
    () => [address.state, isDark(), figure.canvas.clientWidth],
    () => figure.paint(),
  ),
];
address.onChange = () => updates.forEach((update) => update());

part("theme").addEventListener("click", () =>
  address.adjust({ theme: isDark() ? "light" : "dark" }),
);
darkSystem.addEventListener("change", address.onChange);
addEventListener("resize", address.onChange);
addEventListener("popstate", () => {
  address.read();
  address.onChange();
});

address.read();
address.onChange();
address.onChange(); // The first painting can add a scroll bar, which narrows the figure.
if (address.state.at) reveal(address.state.at);
else if (address.state.view || selected().some(Boolean)) reveal("explorer");
document.body.classList.add("ready");
