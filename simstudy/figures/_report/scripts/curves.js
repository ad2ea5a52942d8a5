// A view's curves: a line per quantifier, with its band.

const MOST_MARKERS = 30; // on a line

function drawMarker(parent, series, x, y) {
  shape(parent, "polygon", {points: series.marker, fill: series.colour, transform: `translate(${x} ${y})`});
}

const strokeOf = series => ({
  stroke: series.colour,
  "stroke-width": 2,
  "stroke-dasharray": series.dashes,
  fill: "none",
});

// Returns the stretches of successive places that pass the test.
function stretchesOf(entries, test) {
  const stretches = [[]];
  entries.forEach((entry, place) => (test(entry) ? stretches.at(-1).push(place) : stretches.push([])));
  return stretches.filter(own => own.length);
}

function drawCurves(svg, view, slice, scale, top, width) {
  const height = Math.min(320, Math.max(230, 0.6 * width));
  const ticks = scale.ticks(Math.floor(height / 36));
  const box = {left: verticalRoom(view.measure.title, ticks, height), right: width - 8, top, bottom: top + height};
  const [low, high] = rangeOf(view.x.is_numeric && view.x.places.length > 1 ? view.x.places : view.x.edges);
  const xOf = linear(low, high, box.left + 14, box.right - 14);
  const yOf = value => box.bottom - height * scale.shareOf(value);
  // With one value on the axis, the quantifiers stand side by side.
  const apart = view.x.places.length > 1 ? 0 : Math.min(30, (box.right - box.left) / (slice.lines.length + 1));
  const xsByLine = slice.lines.map((_, line) =>
    view.x.places.map(place => xOf(place) + apart * (line - (slice.lines.length - 1) / 2)),
  );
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
    const at = (place, errors) =>
      `${xs[place]},${yOf(entries[place].value + (errors && errors * entries[place].error))}`;
    for (const places of stretchesOf(entries, hasError)) {
      const outline = [
        ...places.map(own => at(own, data.decisive)),
        ...places.map(own => at(own, -data.decisive)).reverse(),
      ];
      const look = {
        fill: series.colour,
        stroke: series.colour,
        "stroke-width": places.length > 1 ? 0 : 6,
        opacity: 0.18,
      };
      shape(group, "path", {d: `M${outline.join("L")}Z`, ...look});
    }
    const step = Math.ceil(entries.length / MOST_MARKERS);
    for (const places of stretchesOf(entries, hasValue)) {
      shape(group, "path", {d: `M${places.map(own => at(own, 0)).join("L")}`, ...strokeOf(series)});
      for (const own of places.filter((_, count) => count % step === 0)) {
        drawMarker(group, series, xs[own], yOf(entries[own].value));
      }
    }
    drawCrosses(
      group,
      entries.flatMap((entry, own) => (entry.isDoubtful ? [[xs[own], yOf(entry.value)]] : [])),
      5,
    );
    return group;
  });

  function nearest(x, y) {
    const point = nearestOf(view.x.places.length, own => Math.abs(xsByLine[0][own] - x));
    const heightOf = line => yOf(slice.lines[line].entries[point].value);
    const line = nearestOf(groups.length, own => Math.hypot(xsByLine[own][point] - x, heightOf(own) - y));
    return {line, point, x: xsByLine[line][point], y: heightOf(line), group: groups[line]};
  }
  const banded = slice.lines.flatMap(line => line.entries.filter(hasError));
  const isCut = banded.some(({value, error}) =>
    [-1, 1].some(sign => !scale.holds(value + sign * data.decisive * error)),
  );
  const key = banded.length
    ? `Bands show the 95% Monte Carlo error${isCut ? ", as far as the scale reaches" : ""}.`
    : "";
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
