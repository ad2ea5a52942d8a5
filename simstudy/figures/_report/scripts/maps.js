// A view's maps: a panel per quantifier, under one colour bar.

const LEAST_MAP_WIDTH = 270;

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
  const box = {
    left: left + verticalRoom(view.y.title, ticks, height),
    right: left + room - 16,
    top,
    bottom: top + height,
  };
  const [xOf, yOf] = [
    linear(...rangeOf(view.x.edges), box.left, box.right),
    linear(...rangeOf(view.y.edges), box.bottom, top),
  ];
  const [xs, ys] = [view.x.edges.map(xOf), view.y.edges.map(yOf)].map(edges =>
    edges.map(own => Number(own.toFixed(2))),
  );
  const centreOf = ({column, row}) => [(xs[column] + xs[column + 1]) / 2, (ys[row] + ys[row + 1]) / 2];
  const {entries} = slice.lines[line];

  const cellsByColour = new Map(); // a shape for each cell would make a large grid slow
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

  const within = (edges, at) =>
    nearestOf(
      edges.length - 1,
      own => Math.abs(edges[own] - at) + Math.abs(edges[own + 1] - at) - Math.abs(edges[own] - edges[own + 1]),
    );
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
  const ticks = scale.ticks(Math.floor(room / 62));
  for (const {place, text} of spaced(ticks, pixelOf, 0.8 * widest(ticks) + 4)) {
    shape(bar, "path", {d: `M${pixelOf(place)},${top + 14}v4`, stroke: "#333"});
    write(bar, text, pixelOf(place), top + 31, {"text-anchor": "middle"});
  }
  return top + 42;
}
