"use strict";
const LANES = 4, LEFT = 64, AXIS = 24, GAP = 20;
const COLOURS = { seen: "#2458b3", expected: "#e9a93b", score: "#1d2433", alarm: "#d6402a", event: "#d6402a2e", label: "#566074" };
const byId = (id) => document.getElementById(id);
const all = JSON.parse(byId("data").textContent), canvas = byId("chart"), pen = canvas.getContext("2d");
let series, lanes, view, dragFrom = null;

const decode = (text, Type) => new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const number = (value) => (Number.isFinite(value) ? String(Number(value.toPrecision(6))) : "missing");
const plotWidth = () => canvas.clientWidth - LEFT;
const xOf = (row) => LEFT + ((row - view[0]) / (view[1] - view[0])) * plotWidth();
const rowAt = (x) => view[0] + ((x - LEFT) / plotWidth()) * (view[1] - view[0]);

function unpacked(curve) {
  if (typeof curve.rows === "string") {
    curve.rows = decode(curve.rows, Uint32Array);
    for (const key of ["values", "expected"]) if (curve[key]) curve[key] = decode(curve[key], Float32Array);
  }
  return curve;
}

/** The first kept point at or after this row. */
function indexOf(curve, row) {
  let low = 0, high = curve.rows.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (curve.rows[middle] < row) low = middle + 1;
    else high = middle;
  }
  return low;
}

function moment(row) {
  const clock = series.clock[indexOf(series.score, row)];
  if (!series.dated) return `row ${clock}`;
  return new Date(clock * 1000).toISOString().replace("T", " ").replace(/(:00)?\.000Z|Z/, "");
}

const actual = (curve, value) => (curve.centre ?? 0) + (curve.size ?? 1) * value;

function trace(curve, values, first, last, yOf, colour) {
  pen.beginPath();
  let column = null, low, high;
  // One stroke for each pixel column keeps drawing quick at any zoom.
  const flush = () => { if (column !== null && high > low) { pen.lineTo(column, yOf(low)); pen.lineTo(column, yOf(high)); } };
  for (let index = first; index <= last; index++) {
    const value = values[index], x = Math.round(xOf(curve.rows[index]));
    if (Number.isNaN(value)) { flush(); column = null; continue; }
    if (x === column) { low = Math.min(low, value); high = Math.max(high, value); continue; }
    flush();
    column === null ? pen.moveTo(x, yOf(value)) : pen.lineTo(x, yOf(value));
    [column, low, high] = [x, value, value];
  }
  flush();
  pen.strokeStyle = colour;
  pen.stroke();
}

function drawLane(curve, top, height) {
  const first = Math.max(indexOf(curve, view[0]) - 1, 0), last = indexOf(curve, view[1]), isScore = !curve.expected;
  let [low, high] = isScore ? [0, 1.2] : [Infinity, -Infinity];
  for (const values of [curve.values, curve.expected ?? []]) {
    for (const value of values.slice(first, last + 1)) { if (value < low) low = value; if (value > high) high = value; }
  }
  const yOf = (value) => top + height - 3 - (high > low ? (value - low) / (high - low) : 0.5) * (height - 6);
  pen.save();
  pen.beginPath(); pen.rect(LEFT, top, plotWidth(), height); pen.clip();
  pen.fillStyle = "#f7f8fb"; pen.fillRect(LEFT, top, plotWidth(), height);
  pen.fillStyle = COLOURS.event;
  for (const event of series.events) pen.fillRect(xOf(event.first - 0.5) - 1, top, xOf(event.stop) - xOf(event.first) + 2, height);
  if (isScore) { pen.fillStyle = COLOURS.alarm; pen.fillRect(LEFT, yOf(1), plotWidth(), 1); }
  else trace(curve, curve.expected, first, last, yOf, COLOURS.expected);
  trace(curve, curve.values, first, last, yOf, isScore ? COLOURS.score : COLOURS.seen);
  pen.restore();
  pen.fillStyle = COLOURS.score; pen.textAlign = "left";
  pen.fillText(curve.name ?? "score", LEFT, top - 5);
  pen.fillStyle = COLOURS.label; pen.textAlign = "right";
  for (const value of [low, high]) pen.fillText(number(isScore ? +value.toFixed(1) : actual(curve, value)), LEFT - 6, yOf(value) + 4, LEFT - 8);
}

function draw() {
  const heights = [...lanes.map(() => Math.max(250 / lanes.length, 100)), 90];
  const total = heights.reduce((sum, height) => sum + height + GAP, AXIS);
  canvas.style.height = `${total}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, total * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  let top = 0;
  [...lanes, series.score].forEach((curve, lane) => { drawLane(unpacked(curve), top + GAP, heights[lane]); top += GAP + heights[lane]; });
  for (let tick = 0; tick <= 4; tick++) {
    const x = LEFT + (tick / 4) * plotWidth();
    pen.textAlign = tick === 0 ? "left" : tick === 4 ? "right" : "center";
    pen.fillText(moment(Math.round(rowAt(x))), x, top + 16);
  }
  canvas.dataset.view = view.map(Math.round);
}

function zoom(from, to) {
  const span = Math.min(Math.max(to - from, 10), series.length - 1), start = Math.min(Math.max(from, 0), series.length - 1 - span);
  view = [start, start + span];
  draw();
}

function putFirst(names) {
  const named = names.map((name) => series.channels.find((channel) => channel.name === name)).filter(Boolean);
  lanes = [...new Set([...named, ...series.channels])].slice(0, LANES);
  byId("channel").value = lanes[0].name;
}

function eventRow(event) {
  const row = document.createElement("tr");
  const cells = [event.start, event.end, event.peak, event.score.toFixed(1), event.severity, event.channels.slice(0, 5).join(", ")];
  for (const text of [...cells, number(event.seen), number(event.expected)]) row.insertCell().textContent = text;
  row.tabIndex = 0;
  row.onkeydown = (key) => key.key === "Enter" && row.click();
  row.onclick = () => {
    document.querySelector(".chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    putFirst(event.channels);
    const margin = Math.max(2 * (event.stop - event.first), 200);
    zoom(event.first - margin, event.stop + margin);
    canvas.scrollIntoView({ block: "nearest" });
  };
  return row;
}

function show(index) {
  series = all[index];
  if (typeof series.clock === "string") series.clock = decode(series.clock, Float64Array);
  byId("channel").replaceChildren(...series.channels.map((channel) => new Option(channel.name, channel.name)));
  byId("channel").hidden = series.channels.length <= LANES;
  byId("events").replaceChildren(...series.events.map(eventRow));
  putFirst([]);
  zoom(0, series.length);
}

canvas.onpointerdown = (pointer) => { dragFrom = pointer.offsetX; canvas.setPointerCapture(pointer.pointerId); };
canvas.onpointerup = (pointer) => {
  const ends = [dragFrom ?? pointer.offsetX, pointer.offsetX].sort((a, b) => a - b);
  dragFrom = null;
  ends[1] - ends[0] > 4 ? zoom(...ends.map(rowAt)) : draw();
};
canvas.onpointermove = (pointer) => {
  const row = Math.round(rowAt(pointer.offsetX));
  const readings = [...lanes, series.score].map((curve) => `${curve.name ?? "score"} ${number(actual(curve, curve.values[indexOf(curve, row)]))}`);
  byId("readout").textContent = [moment(row), ...readings].join("  ·  ");
  if (dragFrom === null) return;
  draw();
  pen.fillStyle = "#2458b322";
  pen.fillRect(dragFrom, 0, pointer.offsetX - dragFrom, canvas.clientHeight);
};
canvas.onwheel = (wheel) => {
  if (!wheel.ctrlKey && !wheel.shiftKey) return;
  wheel.preventDefault();
  const turn = (wheel.deltaY || wheel.deltaX) / 500, pivot = rowAt(wheel.offsetX), span = view[1] - view[0];
  zoom(...view.map((row) => (wheel.shiftKey ? row + turn * span : pivot + (row - pivot) * Math.exp(turn))));
};
canvas.ondblclick = byId("reset").onclick = () => zoom(0, series.length);
byId("channel").onchange = (change) => { putFirst([change.target.value]); draw(); };
byId("series").onchange = (change) => show(change.target.value);
byId("series").replaceChildren(...all.map((one, index) => new Option(`${one.name} (${one.events.length})`, index)));
byId("series").hidden = all[0].name === null;
onresize = draw;
show(0);
