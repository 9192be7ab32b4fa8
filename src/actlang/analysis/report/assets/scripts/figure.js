// The figure: one canvas that shows a scene, and the ways to move about in it.
//
// A scene has a key, a title, a note and colourings, and these functions:
//   height(width)                      the frame's height, in pixels
//   unit(width, height)                pixels for one of its units, across and down
//   home(selection, width)             the camera before the reader has moved it
//   paint(pen, selection, colouring)

const ZOOM_LIMITS = [0.3, 200];
const ZOOM_STEP = 1.5;
const KEY_PAN = 60; // Pixels for one press of an arrow key.
const DRAG_SLACK = 6; // A pointer that moves no further than this has clicked.
const CLEAR_OF_EDGE = 50;
const PICTURE_SCALE = 2;
const LEGEND_LINE = 20;

const figure = {
  canvas: document.querySelector("canvas"),
  scenes: [flowDiagram, actionMap, episodeMap].filter(Boolean),
  pen: null, // The one that painted last.

  get scene() {
    return this.scenes.find(({ key }) => key === address.state.view) ?? this.scenes[0];
  },

  get colouring() {
    const { key, colourings } = this.scene;
    return colourings.find(({ by }) => by === address.state[`${key}-colour`]) ?? colourings[0];
  },

  get camera() {
    const [zoom, x, y] = (address.state[`${this.scene.key}-zoom`] ?? "").split("_").map(Number);
    if ([zoom, x, y].every(Number.isFinite)) return { zoom: clamp(zoom, ...ZOOM_LIMITS), x, y };
    return this.scene.home(selectionOf(address.state), this.canvas.clientWidth);
  },

  // The change of address that puts the camera there.
  aimed({ zoom, x, y }) {
    return {
      [`${this.scene.key}-zoom`]: [zoom, x, y].map((n) => Number(n.toPrecision(5))).join("_"),
    };
  },

  // Paint on any canvas, leaving `extra` pixels under the scene.
  paintOn(canvas, density, extra = 0) {
    const { scene, camera } = this;
    const width = this.canvas.clientWidth;
    const height = Math.round(scene.height(width));
    canvas.style.height = `${height + extra}px`;
    canvas.width = width * density;
    canvas.height = (height + extra) * density;
    const context = canvas.getContext("2d");
    context.scale(density, density);
    const pen = new Pen(context, width, height, camera, scene.unit(width, height));
    scene.paint(pen, selectionOf(address.state), this.colouring);
    return pen;
  },

  paint() {
    this.pen = this.paintOn(this.canvas, devicePixelRatio);
    part("tip").hidden = true;
  },

  // Zoom by `factor` about a pixel, and then slide by some pixels.
  move({ factor = 1, about, slide = [0, 0] }) {
    const { width, height } = this.pen;
    const before = this.camera;
    const zoom = clamp(before.zoom * factor, ...ZOOM_LIMITS);
    const offset = about ? [about[0] - width / 2, about[1] - height / 2] : [0, 0];
    const [x, y] = this.scene.unit(width, height).map((unit, axis) => {
      const fixed = [before.x, before.y][axis] + offset[axis] / (unit * before.zoom);
      return fixed - (offset[axis] + slide[axis]) / (unit * zoom);
    });
    address.adjust(this.aimed({ zoom, x, y }));
  },

  pick(x, y, slack) {
    const target = this.pen.targetAt(x, y, slack);
    if (!target) return;
    address.go({ ...NO_SELECTION, at: null, ...this.aimed(this.camera), ...target.change() });
    const { top, bottom } = part("panel").getBoundingClientRect();
    if (top < 0 || Math.min(bottom, top + 200) > innerHeight)
      part("panel").scrollIntoView({ block: "nearest" });
  },

  // A flow diagram can be taller than the screen, and on a phone the panel covers its foot.
  scrollToSelection() {
    const { action, steps, odd } = selectionOf(address.state);
    const wanted = action ?? steps?.[odd];
    const target = this.pen.targets.find((one) => wanted !== undefined && one.action === wanted);
    if (!target) return;
    const frame = this.canvas.getBoundingClientRect();
    const panel = part("panel").getBoundingClientRect();
    const room = panel.left < frame.right ? panel.top : innerHeight;
    const excess = frame.top + target.y + CLEAR_OF_EDGE - room;
    if (excess > 0) scrollBy(0, Math.min(excess + room / 4, frame.bottom - room + CLEAR_OF_EDGE));
  },

  hover(x, y) {
    const target = this.pen.targetAt(x, y, DRAG_SLACK);
    const tip = part("tip");
    tip.hidden = !target;
    this.canvas.style.cursor = target ? "pointer" : "grab";
    if (!target) return;
    tip.textContent = target.tip();
    tip.style.left = `${clamp(x + 12, 0, this.pen.width - tip.offsetWidth)}px`;
    tip.style.top = `${y > 70 ? y - tip.offsetHeight - 10 : y + 16}px`;
  },

  savePicture() {
    const keys = this.colouring ? legendOf(this.colouring) : [];
    const canvas = make("canvas", "");
    const extra = keys.length * LEGEND_LINE;
    const pen = this.paintOn(canvas, PICTURE_SCALE, extra);
    pen.shape((context) => context.rect(0, pen.height, pen.width, extra), {
      fill: pen.colours.card,
    });
    Object.assign(pen.context, { font: `${LABEL_SIZE}px ${FONT}`, textAlign: "left" });
    keys.forEach(({ colour, text }, at) => {
      const y = pen.height + (at + 0.5) * LEGEND_LINE;
      pen.circle(16, y, 5, { fill: colour });
      pen.context.fillStyle = pen.colours.ink;
      pen.context.fillText(text, 28, y, pen.width - 36);
    });
    const name = `${this.scene.key}.png`;
    canvas.toBlob((blob) => download(blob, name));
  },
};

// One pointer drags and clicks, and two pinch. A finger that moves up or down scrolls the page.
function listenToPointers(canvas) {
  const held = new Map();
  let travelled = 0;
  const place = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const grip = () => {
    const [a, b = a] = held.values();
    return {
      middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2],
      spread: Math.hypot(a[0] - b[0], a[1] - b[1]),
    };
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    travelled = held.size ? Infinity : 0;
    held.set(event.pointerId, place(event));
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!held.has(event.pointerId)) return figure.hover(...place(event));
    const before = grip();
    held.set(event.pointerId, place(event));
    const after = grip();
    const slide = after.middle.map((value, axis) => value - before.middle[axis]);
    travelled += Math.hypot(...slide);
    const scrolling =
      event.pointerType === "touch" && held.size === 1 && Math.abs(slide[1]) > Math.abs(slide[0]);
    if (scrolling || travelled <= DRAG_SLACK) return;
    figure.move({ factor: after.spread / before.spread || 1, about: before.middle, slide });
  });
  canvas.addEventListener("click", (event) => {
    if (travelled <= DRAG_SLACK)
      figure.pick(...place(event), event.pointerType === "touch" ? 18 : DRAG_SLACK);
  });
  for (const ending of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(ending, (event) => held.delete(event.pointerId));
  }
  canvas.addEventListener("pointerleave", () => (part("tip").hidden = true));
  canvas.addEventListener(
    "touchmove",
    (event) => event.touches.length > 1 && event.preventDefault(),
    { passive: false },
  );

  // A plain wheel scrolls the page. A pinch on a touchpad arrives as a wheel with Ctrl.
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      figure.move({ factor: Math.exp(-clamp(event.deltaY, -40, 40) / 100), about: place(event) });
    },
    { passive: false },
  );
}

function listenToKeys(canvas) {
  const moves = {
    ArrowLeft: { slide: [KEY_PAN, 0] },
    ArrowRight: { slide: [-KEY_PAN, 0] },
    ArrowUp: { slide: [0, KEY_PAN] },
    ArrowDown: { slide: [0, -KEY_PAN] },
    "+": { factor: ZOOM_STEP },
    "=": { factor: ZOOM_STEP },
    "-": { factor: 1 / ZOOM_STEP },
  };
  canvas.addEventListener("keydown", (event) => {
    if (!moves[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    figure.move(moves[event.key]);
  });
}

// The buttons of the views, the choice of colour, the legend and the caption.
function showFigureControls() {
  const { scene, colouring } = figure;
  figure.scenes.forEach((one, at) => (part("views").children[at].ariaPressed = one === scene));
  figure.canvas.ariaLabel = scene.title;
  part("caption").firstChild.textContent = scene.note;
  part("colour").hidden = scene.colourings.length < 2;
  const options = scene.colourings.map(
    (one) => new Option(one.by, one.by, false, one === colouring),
  );
  part("colour").lastChild.replaceChildren(...options);
  const keys = (colouring ? legendOf(colouring) : []).map(({ colour, text }) => {
    const dot = make("i", "");
    dot.style.background = colour;
    return make("li", "", dot, text);
  });
  part("legend").replaceChildren(...keys);
}

function setUpFigure() {
  const tabs = figure.scenes.map(({ key, title }) =>
    button("", title, () => address.go({ view: key, at: null })),
  );
  part("views").append(...tabs);
  part("views").hidden = tabs.length < 2;
  part("colour").lastChild.addEventListener("change", (event) => {
    address.go({ [`${figure.scene.key}-colour`]: event.target.value });
  });
  part("zoom-in").addEventListener("click", () => figure.move({ factor: ZOOM_STEP }));
  part("zoom-out").addEventListener("click", () => figure.move({ factor: 1 / ZOOM_STEP }));
  part("save-picture").addEventListener("click", () => figure.savePicture());
  part("reset").addEventListener("click", () => {
    const views = figure.scenes.flatMap(({ key }) => [
      [`${key}-zoom`, null],
      [`${key}-colour`, null],
    ]);
    part("search").firstElementChild.value = "";
    address.go({ ...NO_SELECTION, ...Object.fromEntries(views) });
  });
  listenToPointers(figure.canvas);
  listenToKeys(figure.canvas);
}
