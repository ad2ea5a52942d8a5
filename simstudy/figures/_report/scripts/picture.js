// A view as one SVG, which stands on its own when it is saved or printed. Users' text only ever becomes a text node.

const FONT = "system-ui, sans-serif";
const FONT_SIZE = 13;
const LINE = 17;  // pixels from one line of text to the next
const LEAST_MAP_WIDTH = 270;
const MOST_MARKERS = 30;  // on a line
const LONGEST_TICK = 16;  // characters
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {font: `${FONT_SIZE}px ${FONT}`});
const textWidth = text => ruler.measureText(text).width;

function shape(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  parent?.append(element);
  return element;
}

function write(parent, text, x, y, attributes = {}) {
  shape(parent, "text", {x, y, ...attributes}).textContent = text;
}

// Breaks between words, and within one only if it is longer than a line.
function wrapped(text, room) {
  const lines = [""];
  for (const word of text.split(" ")) {
    if (lines.at(-1) && textWidth(`${lines.at(-1)} ${word}`) > room) lines.push("");
    for (const letter of lines.at(-1) ? ` ${word}` : word) {
      if (textWidth(lines.at(-1) + letter) > room + 1) lines.push("");
      lines[lines.length - 1] += letter;
    }
  }
  return lines.filter(Boolean);
}

// Returns the y below it.
function paragraph(parent, text, x, y, room, attributes = {}) {
  const lines = wrapped(text, attributes["font-weight"] ? 0.88 * room : room);
  lines.forEach((line, place) => write(parent, line, x, y + place * LINE + FONT_SIZE, attributes));
  return y + lines.length * LINE;
}

// Returns the SVG, and its panels: each has a `box`, and finds the line and the point that are `nearest` to a place.
function pictureOf(view, slice, width) {
  const svg = shape(null, "svg", {"font-family": FONT, "font-size": FONT_SIZE, fill: "#1a1a1a", role: "img"});
  svg.ariaLabel = view.measure.title;
  shape(svg, "rect", {width: "100%", height: "100%", fill: "white"});
  let y = paragraph(svg, `${view.measure.title} ${data.mark}`, 0, 0, width, {"font-weight": "bold"});
  y = paragraph(svg, settingOf(view), 0, y, width) + 10;
  const scale = scaleOf(view.measure, slice, Boolean(view.y));
  const {panels, bottom, key} = (view.y ? drawMaps : drawCurves)(svg, view, slice, scale, y, width);
  const isCrossed = slice.lines.some(line => line.entries.some(entry => entry.isDoubtful));
  const whose = view.measure.is_paired ? `, or of those of ${data.baseline.title},` : "";
  const orCells = averagedIn(view).length ? ", or the average lacks some cells" : "";
  const cross = isCrossed ? `✕: Over ${100 * data.often}% of the estimates${whose} are undefined${orCells}.` : "";
  const height = Math.ceil(paragraph(svg, [key, scale.note, cross].filter(Boolean).join(" "), 0, bottom + 4, width) + 4);
  for (const [name, value] of Object.entries({viewBox: `0 0 ${width} ${height}`, width, height})) {
    svg.setAttribute(name, value);
  }
  return {svg, panels};
}

function settingOf(view) {
  const averaged = averagedIn(view);
  const phrases = fixedIn(view).filter(own => !averaged.includes(own)).map(own => own.levels[view.levels.get(own.name)].phrase);
  const parts = [phrases.length && `With ${phrases.join(", ")}.`];
  if (averaged.length) parts.push(`Averaged over ${new Intl.ListFormat("en-GB").format(averaged.map(own => own.noun))}.`);
  return parts.filter(Boolean).join(" ");
}

// Axes

const linear = (from, to, first, last) => place => first + (last - first) * (place - from) / (to - from);
const shortened = text => text.length > LONGEST_TICK ? `${text.slice(0, LONGEST_TICK - 1)}…` : text;
const ticksAlong = dimension => dimension.ticks.map(([place, text]) => ({place, text: shortened(text)}));
const widest = ticks => Math.max(0, ...ticks.map(tick => textWidth(tick.text)));
const rangeOf = values => values.reduce(([low, high], own) => [Math.min(low, own), Math.max(high, own)], [Infinity, -Infinity]);

function spaced(ticks, pixelOf, gap) {
  let last = Infinity;
  return ticks.filter(tick => Math.abs(pixelOf(tick.place) - last) >= gap && (last = pixelOf(tick.place), true));
}

// Returns the y below its title. Names that have no room side by side are turned.
function drawHorizontalAxis(parent, dimension, box, xOf, room) {
  const all = ticksAlong(dimension);
  const isTurned = !dimension.is_numeric && (widest(all) + 8) * all.length > box.right - box.left;
  for (const {place, text} of spaced(all, xOf, isTurned ? FONT_SIZE : widest(all) + 8)) {
    const [x, y] = [xOf(place), box.bottom + 8];
    shape(parent, "path", {d: `M${x},${box.bottom}v4`, stroke: "#333"});
    if (isTurned) write(parent, text, x, y + 4, {"text-anchor": "end", transform: `rotate(-90 ${x} ${y})`});
    else write(parent, text, x, y + 10, {"text-anchor": "middle"});
  }
  const top = box.bottom + 10 + (isTurned ? widest(all) : FONT_SIZE);
  return paragraph(parent, dimension.title, (box.left + box.right) / 2, top, room, {"text-anchor": "middle"});
}

const verticalRoom = (title, ticks, height) => wrapped(title, height).length * LINE + widest(ticks) + 14;

function drawVerticalAxis(parent, title, ticks, box, yOf, left) {
  for (const {place, text} of spaced(ticks, yOf, FONT_SIZE)) {
    shape(parent, "path", {d: `M${box.left},${yOf(place)}h-4`, stroke: "#333"});
    write(parent, text, box.left - 7, yOf(place) + 4, {"text-anchor": "end", class: "tick"});
  }
  const turned = shape(parent, "g", {transform: `translate(${left} ${(box.top + box.bottom) / 2}) rotate(-90)`});
  paragraph(turned, title, 0, 0, box.bottom - box.top, {"text-anchor": "middle"});
}

function drawCrosses(parent, places, size) {
  const d = places.map(([x, y]) => `M${x - size},${y - size}l${2 * size},${2 * size}m0,${-2 * size}l${-2 * size},${2 * size}`);
  if (!d.length) return;
  shape(parent, "path", {d: d.join(""), stroke: "white", "stroke-width": 0.7 * size});
  shape(parent, "path", {d: d.join(""), stroke: "black", "stroke-width": 0.35 * size, class: "crosses"});
}

function nearestOf(count, distanceOf) {
  let [best, least] = [0, Infinity];
  for (let place = 0; place < count; place++) {
    if (distanceOf(place) < least) [best, least] = [place, distanceOf(place)];
  }
  return best;
}

// Curves

function drawMarker(parent, series, x, y) {
  shape(parent, "polygon", {points: series.marker, fill: series.colour, transform: `translate(${x} ${y})`});
}

const strokeOf = series => ({stroke: series.colour, "stroke-width": 2, "stroke-dasharray": series.dashes, fill: "none"});

// Returns the stretches of successive places that pass the test.
function stretchesOf(entries, test) {
  const stretches = [[]];
  entries.forEach((entry, place) => test(entry) ? stretches.at(-1).push(place) : stretches.push([]));
  return stretches.filter(own => own.length);
}

function drawCurves(svg, view, slice, scale, top, width) {
  const height = Math.min(320, Math.max(230, 0.6 * width));
  const ticks = scale.ticks(Math.floor(height / 36)).sort((a, b) => a - b).map(value => ({place: value, text: tickText(value)}));
  const box = {left: verticalRoom(view.measure.title, ticks, height), right: width - 8, top, bottom: top + height};
  const [low, high] = rangeOf(view.x.is_numeric && view.x.places.length > 1 ? view.x.places : view.x.edges);
  const xOf = linear(low, high, box.left + 14, box.right - 14);
  const yOf = value => box.bottom - height * scale.shareOf(value);
  // With one value on the axis, the quantifiers stand side by side.
  const apart = view.x.places.length > 1 ? 0 : Math.min(30, (box.right - box.left) / (slice.lines.length + 1));
  const xsByLine = slice.lines.map((_, line) => view.x.places.map(place => xOf(place) + apart * (line - (slice.lines.length - 1) / 2)));
  for (const {place} of ticks) shape(svg, "path", {d: `M${box.left},${yOf(place)}H${box.right}`, stroke: "#eee"});
  if (view.measure.centre !== null) {
    shape(svg, "path", {d: `M${box.left},${yOf(view.measure.centre)}H${box.right}`, stroke: "#888"});
  }
  shape(svg, "path", {d: `M${box.left},${box.top}V${box.bottom}H${box.right}`, stroke: "#333", fill: "none"});
  drawVerticalAxis(svg, view.measure.title, ticks, box, yOf, 0);
  const below = drawHorizontalAxis(svg, view.x, box, xOf, box.right - box.left);

  const hasValue = entry => Number.isFinite(entry.value);
  const hasError = entry => hasValue(entry) && Number.isFinite(entry.error);
  const groups = slice.lines.map(({series, entries}, line) => {
    const xs = xsByLine[line];
    const group = shape(svg, "g", {class: "line"});
    const at = (place, errors) => `${xs[place]},${yOf(entries[place].value + (errors && errors * entries[place].error))}`;
    for (const places of stretchesOf(entries, hasError)) {
      const outline = [...places.map(own => at(own, data.decisive)), ...places.map(own => at(own, -data.decisive)).reverse()];
      const look = {fill: series.colour, stroke: series.colour, "stroke-width": places.length > 1 ? 0 : 6, opacity: 0.18};
      shape(group, "path", {d: `M${outline.join("L")}Z`, ...look});
    }
    const step = Math.ceil(entries.length / MOST_MARKERS);
    for (const places of stretchesOf(entries, hasValue)) {
      shape(group, "path", {d: `M${places.map(own => at(own, 0)).join("L")}`, ...strokeOf(series)});
      for (const own of places.filter((_, count) => count % step === 0)) {
        drawMarker(group, series, xs[own], yOf(entries[own].value));
      }
    }
    drawCrosses(group, entries.flatMap((entry, own) => entry.isDoubtful ? [[xs[own], yOf(entry.value)]] : []), 5);
    return group;
  });

  function nearest(x, y) {
    const point = nearestOf(view.x.places.length, own => Math.abs(xsByLine[0][own] - x));
    const heightOf = line => yOf(slice.lines[line].entries[point].value);
    const line = nearestOf(groups.length, own => Math.hypot(xsByLine[own][point] - x, heightOf(own) - y));
    return {line, point, x: xsByLine[line][point], y: heightOf(line), group: groups[line]};
  }
  const banded = slice.lines.flatMap(line => line.entries.filter(hasError));
  const isCut = banded.some(({value, error}) => [-1, 1].some(sign => !scale.holds(value + sign * data.decisive * error)));
  const key = banded.length ? `Bands show the 95% Monte Carlo error${isCut ? ", as far as the scale reaches" : ""}.` : "";
  return {panels: [{box, nearest}], bottom: drawLegend(svg, slice, below + 8, width), key};
}

function drawLegend(svg, slice, top, width) {
  const sample = 36;
  let [x, y, bottom] = [0, top, top];
  for (const {series} of slice.lines) {
    const needed = sample + textWidth(series.title);
    if (x && x + needed > width) [x, y] = [0, bottom];
    const entry = shape(svg, "g", {class: "key"});
    shape(entry, "path", {d: `M${x},${y + 9}h${sample - 6}`, ...strokeOf(series)});
    drawMarker(entry, series, x + sample / 2 - 3, y + 9);
    bottom = Math.max(bottom, paragraph(entry, series.title, x + sample, y, width - sample));
    x += needed + 18;
  }
  return bottom;
}

// Maps

function drawMaps(svg, view, slice, scale, top, width) {
  const most = Math.max(1, Math.floor(width / LEAST_MAP_WIDTH));
  const columns = Math.ceil(slice.lines.length / Math.ceil(slice.lines.length / most));
  const room = Math.min(width / columns, 520);
  const titleLines = Math.max(...slice.lines.map(line => wrapped(line.series.title, 0.88 * (room - 8)).length));
  const panels = [];
  let [y, bottom] = [drawColourBar(svg, scale, top, Math.min(width, 440)), 0];
  slice.lines.forEach((line, place) => {
    if (place && place % columns === 0) y = bottom + 12;
    const left = (place % columns) * room;
    paragraph(svg, line.series.title, left + room / 2, y, room - 8, {"font-weight": "bold", "text-anchor": "middle"});
    const map = drawMap(svg, view, slice, place, scale, left, y + titleLines * LINE + 4, room);
    panels.push(map);
    bottom = map.bottom;
  });
  const hasGaps = slice.lines.some(line => line.entries.some(entry => !Number.isFinite(entry.value)));
  return {panels, bottom, key: hasGaps ? "White: no value." : ""};
}

function drawMap(svg, view, slice, line, scale, left, top, room) {
  const ticks = ticksAlong(view.y);
  const height = Math.max(Math.min(0.62 * room, 260), view.y.is_numeric ? 0 : Math.min(15 * ticks.length, 450));
  const box = {left: left + verticalRoom(view.y.title, ticks, height), right: left + room - 16, top, bottom: top + height};
  const [xOf, yOf] = [linear(...rangeOf(view.x.edges), box.left, box.right), linear(...rangeOf(view.y.edges), box.bottom, top)];
  const [xs, ys] = [view.x.edges.map(xOf), view.y.edges.map(yOf)].map(edges => edges.map(own => Number(own.toFixed(2))));
  const centreOf = ({column, row}) => [(xs[column] + xs[column + 1]) / 2, (ys[row] + ys[row + 1]) / 2];
  const {entries} = slice.lines[line];

  const cellsByColour = new Map();  // a shape for each cell would make a large grid slow
  slice.points.forEach(({column, row}, point) => {
    if (!Number.isFinite(entries[point].value)) return;
    const colour = scale.colourAt(scale.shareOf(entries[point].value));
    if (!cellsByColour.has(colour)) cellsByColour.set(colour, []);
    cellsByColour.get(colour).push(`M${xs[column]},${ys[row]}H${xs[column + 1]}V${ys[row + 1]}H${xs[column]}Z`);
  });
  const cells = shape(svg, "g", {class: "map", "shape-rendering": "crispEdges", "stroke-width": 0.5});
  // Without edges, PDF viewers show seams between the cells.
  for (const [fill, outlines] of cellsByColour) shape(cells, "path", {d: outlines.join(""), fill, stroke: fill});
  const crossSize = Math.min(4, (box.right - box.left) / xs.length / 2, height / ys.length / 2);
  drawCrosses(svg, slice.points.filter((_, point) => entries[point].isDoubtful).map(centreOf), crossSize);
  shape(svg, "path", {d: `M${box.left},${top}V${box.bottom}H${box.right}V${top}Z`, stroke: "#333", fill: "none"});
  drawVerticalAxis(svg, view.y.title, ticks, box, yOf, left);

  const within = (edges, at) => nearestOf(edges.length - 1, own => (
    Math.abs(edges[own] - at) + Math.abs(edges[own + 1] - at) - Math.abs(edges[own] - edges[own + 1])
  ));
  function nearest(atX, atY) {
    const point = within(ys, atY) * view.x.levels.length + within(xs, atX);
    const [x, y] = centreOf(slice.points[point]);
    return {line, point, x, y};
  }
  return {box, nearest, bottom: drawHorizontalAxis(svg, view.x, box, xOf, box.right - box.left + 24)};
}

// It is made of shapes, as browsers print no backgrounds. Returns the y below it.
function drawColourBar(svg, scale, top, room) {
  const steps = 128;
  const xOf = linear(0, 1, 24, room - 24);
  const bar = shape(svg, "g", {class: "bar", "shape-rendering": "crispEdges"});
  for (let step = 0; step < steps; step++) {
    const [left, right] = [xOf(step / steps), xOf(Math.min((step + 1.5) / steps, 1))];
    shape(bar, "path", {d: `M${left},${top}H${right}v14H${left}Z`, fill: scale.colourAt((step + 0.5) / steps)});
  }
  const pixelOf = value => xOf(scale.shareOf(value));
  const ticks = scale.ticks(Math.floor(room / 62)).sort((a, b) => a - b).map(place => ({place, text: tickText(place)}));
  for (const {place, text} of spaced(ticks, pixelOf, 0.8 * widest(ticks) + 4)) {
    shape(bar, "path", {d: `M${pixelOf(place)},${top + 14}v4`, stroke: "#333"});
    write(bar, text, pixelOf(place), top + 31, {"text-anchor": "middle"});
  }
  return top + 42;
}
