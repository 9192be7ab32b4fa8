// The page's state lives in its address, so that Back, reload and a copied link all work.
// Controls only call `address.go`, and the page is drawn from `address.state`.

const NO_SELECTION = {
  action: null,
  episode: null,
  step: null,
  path: null,
  sequence: null,
  dot: null,
};
const SETTLE_MS = 150; // Browsers limit how often the address may change.

const fragment = (state) =>
  `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value !== null))}`;

const address = {
  state: {},
  onChange: () => {},

  read() {
    clearTimeout(this.pending);
    this.pending = null;
    this.state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  },

  // Make a change that Back undoes. A key whose value is null is removed.
  go(change) {
    if (this.pending) this.write("replaceState");
    const before = fragment(this.state);
    this.apply(change);
    if (fragment(this.state) !== before) this.write("pushState");
  },

  // Make one of many small changes, as during a drag. Back skips them.
  adjust(change) {
    this.apply(change);
    clearTimeout(this.pending);
    this.pending = setTimeout(() => this.write("replaceState"), SETTLE_MS);
  },

  apply(change) {
    this.state = Object.fromEntries(
      new URLSearchParams(fragment({ ...this.state, ...change }).slice(1)),
    );
    this.onChange();
  },

  write(method) {
    clearTimeout(this.pending);
    this.pending = null;
    // In a notebook the page is in a frame, which has no address of its own.
    if (location.protocol !== "about:") history[method](null, "", fragment(this.state));
  },
};

// Bring a section on screen, and take the keyboard there.
function reveal(id) {
  const section = part(id);
  if (!section?.matches("main > *")) return;
  if (section.matches("details")) section.open = true;
  section.scrollIntoView();
  if (id === "explorer") figure.scrollToSelection();
  const heading = section.querySelector("h2, summary");
  if (heading.matches("h2")) heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

// Apply a change of state, and show its result: the section `at`, or else the new selection.
function follow(change) {
  const selecting = { ...NO_SELECTION, at: null, "actions-zoom": null };
  address.go(change.at ? change : { ...selecting, ...change });
  reveal(change.at ?? "explorer");
}

function link(text, change, className = "") {
  const node = make("a", className, text);
  node.href = fragment(change);
  node.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // It opens in a new tab.
    event.preventDefault();
    follow(change);
  });
  return node;
}

// The map of episodes cannot show an action or a path, so these leave it for the first view.
const leavingEpisodes = (change) => ({
  ...change,
  get view() {
    return address.state.view === "episodes" ? null : (address.state.view ?? null);
  },
});

function actionLink(action, className = "") {
  if (!isDescribed(action)) return make("span", className, nameOf(action));
  return link(nameOf(action), leavingEpisodes({ action: idOf(action) }), className);
}

const episodeLink = (episode) => link(episodes.ids[episode], { episode: episodes.ids[episode] });
