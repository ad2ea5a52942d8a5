// A view as one SVG, which stands on its own when it is saved or printed. Users' text only ever becomes a text node.

const FONT = "system-ui, sans-serif";
const FONT_SIZE = 13;
const LINE = 17; // pixels from one line of text to the next
const LONGEST_TICK = 16; // characters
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
  const height = Math.ceil(
    paragraph(svg, [key, scale.note, cross].filter(Boolean).join(" "), 0, bottom + 4, width) + 4,
  );
  for (const [name, value] of Object.entries({viewBox: `0 0 ${width} ${height}`, width, height})) {
    svg.setAttribute(name, value);
  }
  return {svg, panels};
}

function settingOf(view) {
  const averaged = averagedIn(view);
  const phrases = heldIn(view).map(own => own.levels[view.levels.get(own.name)].phrase);
  const parts = [phrases.length && `With ${phrases.join(", ")}.`];
  if (averaged.length)
    parts.push(`Averaged over ${new Intl.ListFormat("en-GB").format(averaged.map(own => own.noun))}.`);
  return parts.filter(Boolean).join(" ");
}

// Axes

const linear = (from, to, first, last) => place => first + ((last - first) * (place - from)) / (to - from);
const shortened = text => (text.length > LONGEST_TICK ? `${text.slice(0, LONGEST_TICK - 1)}…` : text);
const ticksAlong = dimension => dimension.ticks.map(([place, text]) => ({place, text: shortened(text)}));
const widest = ticks => Math.max(0, ...ticks.map(tick => textWidth(tick.text)));
const rangeOf = values =>
  values.reduce(([low, high], own) => [Math.min(low, own), Math.max(high, own)], [Infinity, -Infinity]);

function spaced(ticks, pixelOf, gap) {
  const kept = [];
  for (const tick of ticks) {
    if (!kept.length || Math.abs(pixelOf(tick.place) - pixelOf(kept.at(-1).place)) >= gap) kept.push(tick);
  }
  return kept;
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
  const d = places.map(
    ([x, y]) => `M${x - size},${y - size}l${2 * size},${2 * size}m0,${-2 * size}l${-2 * size},${2 * size}`,
  );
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
