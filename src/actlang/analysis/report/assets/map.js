// A zoomable map of points. Plotly draws and zooms, but is never given a name: it would read
// markup in one. Names are laid over it as text nodes.
"use strict";

const SVG_POINTS = 1500; // More are drawn with WebGL.
const FALLBACK_POINTS = 3000; // The most that stay smooth where WebGL is missing.
const MOST_LABELS = 160;
const LABEL_HEIGHT = 14;
const LONGEST_LABEL = 36;
const INK = "#1c2430";

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function button(className, text, action) {
  const node = make("button", className, text);
  node.type = "button";
  node.addEventListener("click", action);
  return node;
}

const count = (number) => number.toLocaleString("en-US");
const hasWebGL = () => Boolean(document.createElement("canvas").getContext("webgl"));

class PointMap {
  // `points` has x, y, colours and note. `options` has name(i), describe(i), pick(i), size(i),
  // faint(i), labelled, palette and neutral.
  constructor(card, points, options) {
    card.append(document.getElementById("map").content.cloneNode(true));
    const find = (selector) => card.querySelector(selector);
    find(".bar").prepend(find("h2"));
    Object.assign(this, { points, options, find, plot: find(".plot"), overlay: [], marked: [] });
    this.total = points.x.length;
    this.type = this.total > SVG_POINTS && hasWebGL() ? "scattergl" : "scatter";
    this.shown = this.type === "scatter" ? Math.min(this.total, FALLBACK_POINTS) : this.total;
    this.ruler = document.createElement("canvas").getContext("2d");
    this.ruler.font = "700 11px system-ui, sans-serif";
    this.widths = new Map();
    const sample = `Without WebGL, this browser draws a sample of ${count(this.shown)} points. `;
    find(".note").textContent =
      (this.shown < this.total ? sample : "") + points.note + " Scroll to zoom, drag to move.";

    const select = find("select");
    points.colours.forEach((colour) => select.append(new Option(colour.by)));
    select.addEventListener("change", () => this.colour(select.selectedIndex));
    find(".bar > button").addEventListener("click", () => this.view(this.home));
    this.wireSearch();
    this.home = this.around(Array.from(points.x.keys()), 0.07);
    const axis = (range) => ({ visible: false, range: [...range] });
    this.layout = {
      xaxis: axis(this.home[0]), yaxis: axis(this.home[1]), margin: { l: 0, r: 0, t: 0, b: 0 },
      dragmode: "pan", hovermode: "closest", showlegend: false,
    };
    this.ready = this.colour(0).then(() => this.wirePlot());
  }

  // Ranges of x and y that hold these points.
  around(indices, margin) {
    return [this.points.x, this.points.y].map((values) => {
      const own = indices.map((i) => values[i]);
      const low = own.reduce((a, b) => Math.min(a, b));
      const high = own.reduce((a, b) => Math.max(a, b));
      const pad = Math.max(high - low, 0.02) * margin;
      return [low - pad, high + pad];
    });
  }

  view([x, y]) {
    return Plotly.relayout(this.plot, { "xaxis.range": [...x], "yaxis.range": [...y] });
  }

  colour(choice) {
    const { names, codes, rest } = this.points.colours[choice];
    const { palette, neutral, size, faint } = this.options;
    const members = [rest, ...names].map(() => []);
    for (let i = this.shown - 1; i >= 0; i--) members[codes[i] + 1].push(i);
    const tint = (group) => (group ? palette[group - 1] : neutral);
    this.base = members.map((own, group) => this.trace(own, {
      type: this.type, mode: "markers", hoverinfo: "none", customdata: own,
      marker: {
        color: tint(group), size: own.map(size), line: { width: 0 },
        opacity: own.map((i) => (faint(i) ? 0.3 : 0.85)),
      },
    })).filter((trace) => trace.x.length);
    const keys = [rest, ...names].map((name, group) => {
      const key = make("span", "", make("i", ""), name || "(empty)");
      key.firstChild.style.background = tint(group);
      key.title = name;
      key.hidden = !members[group].length;
      return key;
    });
    this.find(".legend").replaceChildren(...keys.slice(1), keys[0]);
    return this.draw();
  }

  // A trace through these points. An index that is not on the map leaves a gap.
  trace(indices, style) {
    const along = (values) => indices.map((i) => values[i] ?? null);
    return { x: along(this.points.x), y: along(this.points.y), hoverinfo: "skip", type: this.type, ...style };
  }

  line(indices, color, width) {
    return this.trace(indices, { mode: "lines", line: { color, width } });
  }

  rings(indices, color, size) {
    const marker = { size, color: "rgba(0,0,0,0)", line: { color, width: 2 } };
    return this.trace(indices, { mode: "markers", marker });
  }

  // Draw traces over the points, and name the `marked` points before any other.
  show(overlay, marked) {
    this.overlay = overlay;
    this.marked = marked.filter((i) => i < this.total);
    return this.draw();
  }

  async draw() {
    const config = { displayModeBar: false, scrollZoom: true, responsive: true, doubleClick: false };
    await Plotly.react(this.plot, [...this.base, ...this.overlay], this.layout, config);
    this.label();
  }

  wirePlot() {
    const tip = this.find(".tip");
    this.plot.on("plotly_click", (event) => this.options.pick(event.points[0].customdata));
    this.plot.on("plotly_unhover", () => { tip.hidden = true; });
    this.plot.on("plotly_hover", (event) => {
      const i = event.points[0].customdata;
      const [x, y] = this.projection()(i);
      tip.textContent = this.options.describe(i);
      tip.hidden = false;
      tip.style.left = `${Math.max(Math.min(x + 10, this.plot.clientWidth - tip.offsetWidth), 0)}px`;
      tip.style.top = `${y > 60 ? y - tip.offsetHeight - 10 : y + 12}px`;
    });
    this.plot.on("plotly_relayout", () => this.label());
    this.plot.on("plotly_relayouting", (ranges) => {
      cancelAnimationFrame(this.frame);
      this.frame = requestAnimationFrame(() => this.label(ranges));
    });
    new ResizeObserver(() => this.label()).observe(this.plot);
  }

  // A function from a point to its pixel. During a drag, Plotly reports the ranges as `moving`.
  projection(moving = {}) {
    const [[x0, x1], [y0, y1]] = ["xaxis", "yaxis"].map((axis) =>
      [0, 1].map((end) => moving[`${axis}.range[${end}]`] ?? this.plot.layout[axis].range[end]));
    const { clientWidth: width, clientHeight: height } = this.plot;
    const { x, y } = this.points;
    return (i) => [((x[i] - x0) / (x1 - x0)) * width, ((y1 - y[i]) / (y1 - y0)) * height];
  }

  // Name as many points as fit without overlap: the marked ones, then the rest in their order.
  label(moving) {
    if (!this.options.labelled) return;
    const pixel = this.projection(moving);
    const { clientWidth: width, clientHeight: height } = this.plot;
    const marked = new Set(this.marked), first = [...marked], boxes = [], nodes = [];
    let tries = 4 * MOST_LABELS;
    for (let at = 0; at < first.length + this.shown && tries && nodes.length < MOST_LABELS; at++) {
      const strong = at < first.length, i = strong ? first[at] : at - first.length;
      const [x, y] = pixel(i);
      if (x < 0 || x > width || y < 0 || y > height || (!strong && marked.has(i))) continue;
      tries--;
      const letters = Array.from(this.options.name(i).replace(/\s+/g, " "));
      const text = letters.slice(0, LONGEST_LABEL).join("") + (letters.length > LONGEST_LABEL ? "…" : "");
      if (!this.widths.has(i)) this.widths.set(i, this.ruler.measureText(text).width);
      const w = this.widths.get(i), h = LABEL_HEIGHT, r = strong ? 11 : this.options.size(i) / 2 + 2;
      const gap = strong ? 0 : 3;
      const free = ([left, top]) =>
        left >= 0 && top >= 0 && left + w <= width && top + h <= height &&
        boxes.every(([l, t, other]) =>
          left > l + other + gap || l > left + w + gap || Math.abs(top - t) > h + gap);
      const places = [[x + r, y - h / 2], [x - w / 2, y - r - h], [x - w / 2, y + r], [x - r - w, y - h / 2]];
      const place = places.slice(0, strong ? 4 : 3).find(free);
      if (!place) continue;
      boxes.push([...place, w]);
      const node = make("span", strong ? "strong" : first.length || this.options.faint(i) ? "faint" : "", text);
      node.style.transform = `translate(${place[0]}px, ${place[1]}px)`;
      nodes.push(node);
    }
    this.find(".labels").replaceChildren(...nodes);
  }

  wireSearch() {
    const input = this.find("input"), list = this.find(".search ul");
    const names = this.points.x.map((_, i) => this.options.name(i).toLowerCase());
    let found = [];
    const choose = (i) => {
      list.hidden = true;
      this.options.pick(i, true);
    };
    input.addEventListener("input", () => {
      const query = input.value.trim().toLowerCase();
      found = query ? Array.from(names.keys()).filter((i) => names[i].includes(query)) : [];
      found.sort((a, b) => (names[b] === query) - (names[a] === query));
      const items = found.slice(0, 8).map((i) => button("link", this.options.name(i), () => choose(i)));
      if (found.length > 8) items.push(make("span", "soft", `and ${count(found.length - 8)} more`));
      if (!found.length) items.push(make("span", "soft", "Nothing on this map matches."));
      list.replaceChildren(...items.map((item) => make("li", "", item)));
      list.hidden = !query;
      const ringed = found.slice(0, 100);
      this.show(ringed.length ? [this.rings(ringed, INK, 14)] : [], ringed);
    });
    input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && found.length) choose(found[0]);
      if (event.key === "Escape") list.hidden = true;
    });
    document.addEventListener("click", (event) => { list.hidden ||= event.target !== input; });
  }
}
