// One search box for actions and episodes. Case, accents, spaces and punctuation do not matter.

const MATCHES_AT_ONCE = 50;

function folded(text) {
  const decoded = text.replace(/(%[0-9A-F]{2})+/gi, (escapes) =>
    new URLSearchParams(`q=${escapes}`).get("q"),
  );
  return decoded
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{M}\p{P}\s]/gu, "");
}

function searchEntries() {
  const entry = (text, detail, spellings, change) => ({
    text,
    detail,
    spellings,
    change,
    folds: spellings.map(folded),
  });
  const ofActions = range(0, data.described).map((action) => {
    const [name, id] = [names[action], idOf(action)];
    return entry(nameOf(action), name === id ? "" : id, [name, id], () =>
      leavingEpisodes({ action: id }),
    );
  });
  const ofEpisodes = (episodes?.ids ?? []).map((id) =>
    entry(id, "episode", [id], () => ({ episode: id })),
  );
  return [...ofActions, ...ofEpisodes];
}

// The matches of a query, best first, and whether one of them is exactly what was typed.
function matchesOf(query, entries) {
  const wanted = folded(query);
  const tests = [
    ({ spellings }) => spellings.includes(query),
    ({ folds }) => wanted && folds.includes(wanted),
    ({ folds }) => wanted && folds.some((fold) => fold.startsWith(wanted)),
    ({ folds, text }) =>
      wanted ? folds.some((fold) => fold.includes(wanted)) : text.includes(query),
  ];
  const ranks = tests.map(() => []);
  for (const entry of entries) ranks[tests.findIndex((test) => test(entry))]?.push(entry);
  return { found: ranks.flat(), exact: ranks[0].length + ranks[1].length > 0 };
}

function setUpSearch() {
  const input = part("search").firstElementChild;
  const list = part("matches");
  let entries = null;
  let found = [];
  let active = 0;

  const open = (shown) => {
    part("results").hidden = !shown;
    input.ariaExpanded = shown;
  };
  const choose = (entry) => {
    open(false);
    follow(entry.change());
  };
  const listMore = () => {
    for (const entry of found.slice(list.children.length, list.children.length + MATCHES_AT_ONCE)) {
      const item = make("li", "", entry.text, " ", make("span", "soft", entry.detail));
      Object.assign(item, { id: `match-${list.children.length}`, role: "option" });
      item.addEventListener("click", () => choose(entry));
      list.append(item);
    }
  };
  const activate = (at) => {
    list.children[active]?.removeAttribute("aria-selected");
    active = clamp(at, 0, found.length - 1);
    if (active >= list.children.length) listMore();
    list.children[active].ariaSelected = true;
    list.children[active].scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[active].id);
  };

  input.placeholder = episodes ? "Search for an action or an episode" : "Search for an action";
  input.addEventListener("input", () => {
    const query = input.value.trim();
    open(Boolean(query));
    entries ??= searchEntries();
    const matches = query ? matchesOf(query, entries) : { found: [] };
    found = matches.found;
    list.replaceChildren();
    if (found.length) activate(0);
    const tally =
      found.length === 1 ? "1 match." : `${found.length ? count(found.length) : "No"} matches.`;
    const leftOut = matches.exact ? [] : [actions.leftOut, episodes?.leftOut];
    list.nextSibling.textContent = [tally, ...leftOut].filter(Boolean).join(" ");
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape" || event.key === "Tab") open(false);
    if (!found.length || !input.value) return;
    if (event.key === "Enter") choose(found[active]);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    open(true);
    activate(active + step);
  });
  list.addEventListener("scroll", () => {
    if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) listMore();
  });
  document.addEventListener("click", (event) => event.target !== input && open(false));
}
