// Drawing on a canvas. A scene paints with a Pen, which also records what can be clicked.

const FONT = "system-ui, sans-serif";
const LABEL_SIZE = 12;
const LONGEST_LABEL = 40;
const DIRECTIONS = [
  [1, 0],
  [-1, 0],
  [0, -1],
  [0, 1],
  [1, -1],
  [1, 1],
  [-1, -1],
  [-1, 1],
];
const FULL_TURN = 2 * Math.PI;

const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const boxAround = (x, y, halfWidth, halfHeight) => ({
  left: x - halfWidth,
  right: x + halfWidth,
  top: y - halfHeight,
  bottom: y + halfHeight,
});

function shortened(text, most = LONGEST_LABEL) {
  const letters = Array.from(text.replace(/\s+/g, " "));
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : letters.join("");
}

function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const roles = ["card", "chip", "line", "ink", "soft", "arrow", "accent", "alert"];
  return Object.fromEntries(roles.map((role) => [role, style.getPropertyValue(`--${role}`)]));
}

class Pen {
  // `camera` has a zoom and the scene's point at the centre. `unit` is pixels for one of the
  // scene's units, across and down, without zoom.
  constructor(context, width, height, camera, unit) {
    Object.assign(this, { context, width, height, camera, colours: themeColours() });
    this.scale = unit.map((pixels) => pixels * camera.zoom);
    this.targets = []; // Each has x, y, a radius or a box, tip() and change().
    this.labels = []; // The text and the box of each label that was written.
    this.obstacles = []; // Other boxes that labels must keep clear of.
    context.fillStyle = this.colours.card;
    context.fillRect(0, 0, width, height);
    context.lineJoin = "round";
    context.textBaseline = "middle";
  }

  pixel(x, y) {
    const { camera, scale } = this;
    return [
      (x - camera.x) * scale[0] + this.width / 2,
      (y - camera.y) * scale[1] + this.height / 2,
    ];
  }

  shows(x, y, margin = 0) {
    return x >= -margin && y >= -margin && x <= this.width + margin && y <= this.height + margin;
  }

  // Trace a shape with `trace(context)`, and fill or stroke it.
  shape(trace, { fill, stroke, width = 1, opacity = 1, dash = [] }) {
    const { context } = this;
    context.beginPath();
    trace(context);
    context.globalAlpha = opacity;
    if (fill) {
      context.fillStyle = fill;
      context.fill();
    }
    if (stroke) {
      Object.assign(context, { strokeStyle: stroke, lineWidth: width });
      context.setLineDash(dash);
      context.stroke();
      context.setLineDash([]);
    }
    context.globalAlpha = 1;
  }

  circle(x, y, radius, style) {
    this.shape((context) => context.arc(x, y, radius, 0, FULL_TURN), style);
  }

  // A line through pixels. A null among them leaves a gap.
  line(pixels, style) {
    this.shape((context) => {
      pixels.forEach(
        (pixel, at) => pixel && context[pixels[at - 1] ? "lineTo" : "moveTo"](...pixel),
      );
    }, style);
  }

  // Write text about a centre, with a halo that keeps it legible over lines and dots.
  write(
    text,
    x,
    y,
    { size = LABEL_SIZE, bold = false, colour = this.colours.ink, halo = true, widest },
  ) {
    const { context } = this;
    context.font = `${bold ? 700 : 400} ${size}px ${FONT}`;
    context.textAlign = "center";
    Object.assign(context, { fillStyle: colour, strokeStyle: this.colours.card, lineWidth: 3.5 });
    if (halo) context.strokeText(text, x, y, widest);
    context.fillText(text, x, y, widest);
  }

  // Write a label at the first free place around a point, and say whether there was one.
  // `distances` from the point are tried in turn. Past the first, a `leader` line can lead to
  // the label. A `backed` one hides what is under it.
  label(text, x, y, distances, style = {}) {
    const { size = LABEL_SIZE, bold = false, spacing = 1 } = style;
    this.context.font = `${bold ? 700 : 400} ${size}px ${FONT}`;
    const halfWidth = this.context.measureText(text).width / 2 + spacing;
    const halfHeight = size / 2 + spacing;
    for (const distance of distances) {
      for (const [across, down] of distance ? DIRECTIONS : [[0, 0]]) {
        const reach = across && down ? distance * Math.SQRT1_2 : distance;
        const centre = [x + across * (reach + halfWidth), y + down * (reach + halfHeight)];
        const box = boxAround(...centre, halfWidth, halfHeight);
        if (!this.isFree(box)) continue;
        if (distance > distances[0] && style.leader) {
          this.line(
            [
              [x, y],
              [x + across * reach, y + down * reach],
            ],
            { stroke: this.colours.arrow },
          );
        }
        if (style.backed) {
          const trace = (context) =>
            context.roundRect(box.left, box.top, 2 * halfWidth, 2 * halfHeight, 3);
          this.shape(trace, { fill: this.colours.card });
        }
        this.write(text, ...centre, style);
        this.labels.push({ text, ...box });
        return true;
      }
    }
    return false;
  }

  isFree(box) {
    const clear = (other) => !overlap(box, other);
    const inside = this.shows(box.left, box.top) && this.shows(box.right, box.bottom);
    return inside && this.labels.every(clear) && this.obstacles.every(clear);
  }

  // The target under a pixel, or else the nearest within `slack` pixels.
  targetAt(x, y, slack) {
    let best = null;
    let least = slack;
    for (const target of this.targets) {
      const { box, radius } = target;
      const gap = box
        ? Math.hypot(x - clamp(x, box.left, box.right), y - clamp(y, box.top, box.bottom))
        : Math.hypot(x - target.x, y - target.y) - radius;
      const rank = gap < 0 ? gap / radius : gap; // Of overlapping dots, the best centred wins.
      if (rank <= least) [best, least] = [target, rank];
    }
    return best;
  }
}
