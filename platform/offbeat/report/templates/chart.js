// Lanes on a shared axis, drawn by Plotly in the style of `style.py`.

/** Plotly would read a number as a time in the browser's zone, so times go to it as text. */
function timeText(microseconds) {
  const whole = Math.round(microseconds), fraction = ((whole % 1e6) + 1e6) % 1e6;
  const text = new Date((whole - fraction) / 1000).toISOString().slice(0, 19).replace("T", " ");
  return fraction ? `${text}.${String(fraction).padStart(6, "0").replace(/0+$/, "")}` : text;
}

function timeFrom(text) {
  const [day, clock = "00:00"] = text.split(" ");
  return Date.parse(`${day}T${clock.length === 2 ? `${clock}:00` : clock}Z`) * 1000;
}

function reading(lane, at) {
  const { seen, expected, lower, upper } = lane.columns;
  if (seen[at] === null) return [];
  if ((expected?.[at] ?? null) === null) return [numberText(seen[at])];
  const band = `${numberText(lower[at])} to ${numberText(upper[at])}`;
  return [`seen ${numberText(seen[at])}`, `expected ${numberText(expected[at])} (${band})`];
}

/** The points in a range and the neighbours on either side, so that the y axis fits what is in view. */
function visible(x, [from, to]) {
  const near = (value, at) => Math.max(value, x[at + 1] ?? value) >= from && Math.min(value, x[at + 1] ?? value) <= to;
  return [Math.max(x.findIndex(near), 0), Math.min(x.findLastIndex(near) + 2, x.length)];
}

/** Of a crowd of points, each pixel's lowest and highest, and the edges of gaps. Drawing the rest only takes time. */
function distinct(lane, range, pixels) {
  const [first, stop] = visible(lane.x, range), { seen } = lane.columns, kept = new Set([first, stop - 1]);
  if (stop - first <= 2 * pixels) return Array.from({ length: stop - first }, (_, at) => first + at);
  const extremes = new Map();
  for (let at = first; at < stop; at++) {
    if ([at - 1, at, at + 1].some((near) => seen[near] === null)) kept.add(at);
    if (seen[at] === null) continue;
    const pixel = Math.floor(((lane.x[at] - range[0]) / (range[1] - range[0])) * pixels), [low, high] = extremes.get(pixel) ?? [at, at];
    extremes.set(pixel, [seen[at] < seen[low] ? at : low, seen[at] > seen[high] ? at : high]);
  }
  for (const pair of extremes.values()) pair.forEach((at) => kept.add(at));
  return [...kept].sort((a, b) => a - b);
}

class Chart {
  /** `events` have `edges`. `chosen` is the one to stand out, or null. */
  constructor(style, dated, events, chosen) {
    Object.assign(this, { style, dated, events, chosen, lanes: [], range: chosen?.window });
    const button = (label, onclick) => element("button", { type: "button", onclick }, label);
    this.controls = element("div", { className: "controls" },
      button("Earlier", () => this.move(-0.5, 1)), button("Later", () => this.move(0.5, 1)),
      button("Zoom in", () => this.move(0, 0.5)), button("Zoom out", () => this.move(0, 2)),
      button("Show all", () => this.show(this.extent())));
    const key = element("p", { className: "key" }, ...["seen", "expected", "band", "event"].map((name) => element("span", { className: name }, name)));
    this.stack = element("div");
    this.node = element("div", { className: "chart" }, element("div", { className: "bar" }, this.controls, key), this.stack);
    // A phone that is turned has room for another number of ticks.
    this.onResize = () => { if (this.lanes.length && innerWidth !== this.width) this.show(this.range); };
    addEventListener("resize", this.onResize);
  }

  /** `payloads` are those of `payload.py`. The score's has `isScore`. */
  async add(payloads, first = false) {
    const lanes = payloads.map((payload) => this.makeLane(payload));
    this.lanes = first ? [...lanes, ...this.lanes] : [...this.lanes, ...lanes];
    this.stack.replaceChildren(...this.lanes.map((lane) => lane.node));
    await this.show(this.range ?? this.extent());
    for (const { plot } of lanes) {
      plot.on("plotly_doubleclick", () => this.show(this.extent()));
      plot.on("plotly_relayout", (change) => {
        const range = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
        if (!range.includes(undefined)) this.show(this.dated ? range.map(timeFrom) : range);
      });
    }
  }

  makeLane(payload) {
    let position = 0;
    const lane = { ...payload, x: payload.steps.map((step) => (position += step)), cursor: null };
    lane.readout = element("output");
    lane.plot = element("div", { className: payload.isScore ? "plot score" : "plot", tabIndex: 0, role: "application", ariaLabel: `${lane.title}. Arrow keys read the values.` });
    lane.plot.onkeydown = (key) => this.step(lane, key);
    const remark = !lane.x.length ? " no values" : lane.thinned ? " thinned" : "";
    lane.node = element("figure", {}, element("figcaption", {}, element("strong", {}, lane.title), element("small", {}, remark), lane.readout), lane.plot);
    return lane;
  }

  extent() {
    const all = [...this.lanes.flatMap((lane) => lane.x), ...(this.chosen?.edges ?? [])];
    return all.length ? [all.reduce((a, b) => Math.min(a, b)), all.reduce((a, b) => Math.max(a, b))] : [0, 1];
  }

  move(shift, factor) {
    const [from, to] = this.range, [low, high] = this.extent();
    const width = Math.min(Math.max((to - from) * factor, 4), high - low);
    const start = Math.min(Math.max((from + to - width) / 2 + shift * width, low), high - width);
    return this.show([start, start + width]);
  }

  place(x) { return this.dated ? timeText(x) : x; }

  show(range) {
    Object.assign(this, { range, width: innerWidth });
    return Promise.all(this.lanes.map((lane) => this.draw(lane)));
  }

  shade(look, events) {
    const [from, to] = this.range, corner = (x) => String(this.place(x)).replace(" ", "_");
    const path = events.filter(({ edges }) => Math.max(...edges) >= from && Math.min(...edges) <= to)
      .map(({ edges }) => edges.map(corner)).map(([a, b]) => `M${a},0L${a},1L${b},1L${b},0Z`).join("");
    return path ? [{ ...look, path, xref: "x", yref: "paper" }] : [];
  }

  draw(lane) {
    const { style, chosen } = this, rows = (lane.drawn = distinct(lane, this.range, Math.max(lane.plot.clientWidth / 2, 400)));
    const x = rows.map((at) => this.place(lane.x[at]));
    const traces = style.traces.filter(([name]) => name in lane.columns).map(([name, look]) => ({
      ...look, x, y: rows.map((at) => lane.columns[name][at]),
      text: name === "seen" ? rows.map((at) => reading(lane, at).join("<br>")) : undefined,
    }));
    const shapes = chosen
      ? [...this.shade(style.otherEvents, this.events.filter((event) => event !== chosen)), ...this.shade(style.events, [chosen])]
      : this.shade(style.events, this.events);
    if (lane.isScore) shapes.push({ ...style.alarmLine, xref: "paper" });
    const xaxis = { ...style.xAxis, type: this.dated ? "date" : "linear", range: this.range.map((value) => this.place(value)), nticks: Math.max(4, Math.floor(lane.plot.clientWidth / 110)) };
    xaxis.hoverformat = this.dated ? (lane.x.some((value) => value % 1e6) ? "%a %Y-%m-%d %H:%M:%S.%6f" : "%a %Y-%m-%d %H:%M:%S") : ",d";
    const yaxis = { ...style.yAxis, fixedrange: true, autorange: true, rangemode: lane.isScore ? "tozero" : "normal" };
    // On a touch screen, a drag must scroll the page.
    const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
    return plotly().react(lane.plot, traces, { ...style.layout, xaxis, yaxis, shapes, dragmode, margin: { l: 56, r: 14, t: 4, b: 36 } }, PLOT_CONFIG);
  }

  /** Arrow keys walk through the rows in view, from the event's start. */
  step(lane, key) {
    const by = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20 }[key.key];
    const [from, to] = this.range;
    const rows = [...lane.x.keys()].filter((at) => lane.columns.seen[at] !== null && lane.x[at] >= from && lane.x[at] <= to);
    if (!by || key.altKey || key.metaKey || !rows.length) return;
    key.preventDefault();
    const now = rows.indexOf(lane.cursor), start = rows.findIndex((at) => lane.x[at] >= (this.chosen?.edges[0] ?? from));
    lane.cursor = rows[Math.min(Math.max(now < 0 ? start : now + by, 0), rows.length - 1)];
    const x = lane.x[lane.cursor];
    lane.readout.textContent = `${this.dated ? timeText(x) : `row ${numberText(x)}`}: ${reading(lane, lane.cursor).join(", ")}`;
    const pointNumber = lane.drawn.indexOf(lane.cursor);
    if (pointNumber < 0) plotly().Fx.unhover(lane.plot);
    else plotly().Fx.hover(lane.plot, [{ curveNumber: lane.plot.data.length - 1, pointNumber }]);
  }

  close() {
    removeEventListener("resize", this.onResize);
    for (const lane of this.lanes) window.Plotly?.purge(lane.plot);
  }
}
