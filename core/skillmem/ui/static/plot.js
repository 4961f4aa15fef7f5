// Plots. The drawing stretches to any width and its labels are ordinary text, so they never shrink.

import { h, svg } from "./dom.js";

const WIDTH = 1000;
const HEIGHT = 100;
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });

function frame(summary, top, ends, shapes) {
  const grid = [0, 0.5, 1].map((part) => svg("line.grid", { x1: 0, x2: WIDTH, y1: part * HEIGHT, y2: part * HEIGHT }));
  const drawing = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" }, grid, shapes);
  const scale = h(
    "div.scale",
    [top, top / 2, 0].map((value) => h("span", compact.format(value))),
  );
  return h(
    "div.plot",
    { role: "img", "aria-label": summary },
    scale,
    drawing,
    h(
      "div.ends",
      ends.map((end) => h("span", end)),
    ),
  );
}

/** The next even round number, so that the middle of the scale is whole too. */
function roundTop(most) {
  const step = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return step * [2, 4, 6, 8, 10].find((times) => times * step >= most);
}

/** *bars* are `{label, value, text}`. */
export function barPlot(summary, bars) {
  const top = roundTop(Math.max(...bars.map((bar) => bar.value)));
  const width = WIDTH / bars.length;
  const shapes = bars.map(({ label, value, text }, index) => {
    const height = (value / top) * HEIGHT;
    const column = svg("rect.column", { x: index * width, y: 0, width, height: HEIGHT });
    const bar = svg("rect.bar", { x: (index + 0.15) * width, y: HEIGHT - height, width: width * 0.7, height });
    return svg("g", svg("title", `${label}: ${text}`), column, bar);
  });
  return frame(summary, top, [bars[0].label, bars.at(-1).label], shapes);
}

/** *points* are pairs of a time and a value; *dots* are `{at, value, tone, text}`. */
export function linePlot(summary, { points, dots, from, until, top, ends }) {
  const x = (at) => ((at - from) / (until - from)) * WIDTH;
  const y = (value) => HEIGHT - (value / top) * HEIGHT;
  const line = points.map(([at, value]) => `${x(at)},${y(value)}`).join(" ");
  const area = `${x(points[0][0])},${HEIGHT} ${line} ${WIDTH},${HEIGHT}`;
  // A line of no length with round caps stays round when the drawing is stretched. A circle would not.
  const dot = ({ at, value, tone, text }) =>
    svg(`path.dot.${tone}`, { d: `M${x(at)},${y(value)}h0` }, svg("title", text));
  return frame(summary, top, ends, [
    svg("polygon.area", { points: area }),
    svg("polyline.curve", { points: line }),
    dots.map(dot),
  ]);
}
