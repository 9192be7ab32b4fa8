// The flow diagram: actions as boxes, and transitions as arrows. Python has laid it out.

const SMALLEST_FLOW_SCALE = 0.72; // Any smaller, and names are hard to read: it is panned instead.
const LARGEST_FLOW_SCALE = 1.1;
const transitionKey = (from, to) => `${from} ${to}`;

const flowDiagram = flow && {
  key: "flow",
  title: "Flow",
  note: flow.note,
  colourings: [],
  scale: (width) => clamp(width / flow.width, SMALLEST_FLOW_SCALE, LARGEST_FLOW_SCALE),

  height(width) {
    return Math.max(flow.height * this.scale(width), 300);
  },

  unit(width) {
    return [this.scale(width), this.scale(width)];
  },

  // If it is wider than the frame, the selected action is in the middle, or else the start.
  home({ action }, width) {
    const spare = Math.max(flow.width - width / this.scale(width), 0) / 2;
    const { x } = flow.boxes.find((box) => box.action === action) ?? flow.boxes[0];
    return {
      zoom: 1,
      x: clamp(x, flow.width / 2 - spare, flow.width / 2 + spare),
      y: flow.height / 2,
    };
  },

  paint(pen, selection) {
    const taken = this.transitionsOf(selection);
    const touches = ({ from, to }) => from === selection.action || to === selection.action;
    const isMarked = (arrow) => taken.has(transitionKey(arrow.from, arrow.to)) || touches(arrow);
    const marked = flow.arrows.filter(isMarked);
    const most = Math.max(...flow.arrows.map((arrow) => arrow.count));
    const dimmed = marked.length > 0 || taken.size > 0;

    for (const arrow of [...flow.arrows.filter((arrow) => !isMarked(arrow)), ...marked]) {
      const stroke = pen.colours[isMarked(arrow) ? "accent" : "arrow"];
      const width = 1 + 5 * (arrow.count / most) ** 0.7;
      this.paintArrow(pen, arrow.points, {
        stroke,
        width,
        opacity: dimmed && !isMarked(arrow) ? 0.35 : 1,
      });
      taken.delete(transitionKey(arrow.from, arrow.to));
    }
    for (const [from, to] of taken.values()) this.paintRareArrow(pen, from, to);
    for (const box of flow.boxes) this.paintBox(pen, box, selection);
    for (const { points, count: times } of [...(dimmed ? marked : flow.arrows)].sort(
      (a, b) => b.count - a.count,
    )) {
      const [[x0, y0], [x1, y1]] = points;
      const style = {
        size: 11 * pen.scale[0],
        backed: true,
        colour: pen.colours[dimmed ? "accent" : "soft"],
      };
      pen.label(count(times), ...pen.pixel((x0 + x1) / 2, (y0 + y1) / 2), [0, 5], style);
    }
  },

  transitionsOf({ steps = [], whole }) {
    const route = whole && steps.length ? [EDGE, ...steps, EDGE] : steps;
    return new Map(route.slice(1).map((to, at) => [transitionKey(route[at], to), [route[at], to]]));
  },

  // A smooth line that passes each of its points upright, and ends in a head.
  paintArrow(pen, points, style) {
    const pixels = points.map((point) => pen.pixel(...point));
    const width = style.width * pen.scale[0];
    const [tipX, tipY] = pixels.at(-1);
    const head = Math.sign(tipY - pixels.at(-2)[1]) * (6 * pen.scale[0] + 0.7 * width);
    pixels.at(-1)[1] -= head;
    pen.shape(
      (context) => {
        context.moveTo(...pixels[0]);
        pixels.slice(1).forEach(([x, y], at) => {
          const [lastX, lastY] = pixels[at];
          context.bezierCurveTo(lastX, (lastY + y) / 2, x, (lastY + y) / 2, x, y);
        });
      },
      { ...style, width },
    );
    const corners = [
      [tipX, tipY],
      [tipX - 0.62 * head, tipY - head],
      [tipX + 0.62 * head, tipY - head],
    ];
    pen.line(corners, { fill: style.stroke, opacity: style.opacity });
  },

  // A step of the selected route that is too rare to have an arrow of its own.
  paintRareArrow(pen, from, to) {
    if (from === to) return;
    const first = flow.boxes.find((box) => box.action === from);
    const second = flow.boxes.findLast((box) => box.action === to);
    const way = second.y > first.y ? 1 : -1;
    const ends = [
      [first.x, first.y + (way * first.height) / 2],
      [second.x, second.y - (way * second.height) / 2],
    ];
    this.paintArrow(pen, ends, { stroke: pen.colours.accent, width: 1.5, dash: [5, 4] });
  },

  paintBox(pen, { action, lines, detail, ...place }, { steps = [], odd, now, action: selected }) {
    const { ink, chip, card, line, accent, alert, soft } = pen.colours;
    const [scale] = pen.scale;
    const [x, y] = pen.pixel(place.x, place.y);
    const [width, height] = [place.width * scale, place.height * scale];
    const box = boxAround(x, y, width / 2, height / 2);
    let stroke = action === selected || steps.includes(action) ? accent : line;
    if (action === steps[odd]) stroke = alert;
    if (action === steps[now]) stroke = ink;
    const trace = (context) =>
      context.roundRect(box.left, box.top, width, height, (action === EDGE ? 14 : 5) * scale);
    pen.shape(trace, {
      fill: action === EDGE ? card : chip,
      stroke,
      width: stroke === line ? 1 : 2.5,
    });

    const rows = [...lines, detail];
    rows.forEach((text, at) => {
      const style = at < lines.length ? { size: 13 * scale } : { size: 11 * scale, colour: soft };
      const down = (at - lines.length / 2) * flow.lineHeight * scale;
      pen.write(text, x, y + down + scale, { ...style, halo: false, widest: width - 8 * scale });
    });
    pen.labels.push({ text: lines.join(" "), ...box });
    if (action === EDGE) return;
    const tip = () => `${nameOf(action)}. ${describeAction(action)}`;
    pen.targets.push({ x, y, box, action, tip, change: () => ({ action: idOf(action) }) });
  },
};
