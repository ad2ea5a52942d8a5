// A view to take away: its numbers as CSV, its picture as a file, and the line of Python that draws it.

const PNG_SCALE = 3;
const MOST_PNG_PIXELS = 16e6; // Safari has no larger canvas

function csvOf(view, slice) {
  const {measure} = view;
  const dimensions = data.dimensions.filter(dimension => appliesTo(measure, dimension));
  const digits = value => {
    if (!Number.isFinite(value)) return value === Infinity ? "inf" : value === -Infinity ? "-inf" : "";
    return String(Number(value.toPrecision(7))); // the page holds no more
  };
  const columns = [[measure.name, "value"]];
  if (measure.errors) columns.push([`${measure.name}_mcse`, "error"]);
  if (measure.from_estimates) columns.push(["undefined_share", "undefinedShare"]);
  if (measure.is_paired) columns.push(["baseline_undefined_share", "baselineShare"]);
  if (averagedIn(view).length) columns.push(["share_of_cells_left_out", "leftOut"]);
  const constants = measure.is_paired ? [...data.constants, ["baseline", data.baseline.csv]] : data.constants;

  const factors = dimensions.flatMap(own => [own.csv, ...own.tied.map(([name]) => name)]);
  const rows = [["quantifier", ...factors, ...[...constants, ...columns].map(([name]) => name)]];
  for (const {entries} of slice.lines) {
    entries.forEach((entry, point) => {
      if (!entry.member) return;
      const setting = dimensions.flatMap(dimension => {
        const level = slice.points[point].levels.get(dimension.name);
        const texts = [dimension.levels[level]?.csv, ...dimension.tied.map(([, values]) => values[level])];
        return isAverage(dimension, level) ? texts.map(() => "average") : texts;
      });
      const numbers = columns.map(([, field]) => digits(entry[field]));
      rows.push([entry.member.csv, ...setting, ...constants.map(([, value]) => value), ...numbers]);
    });
  }
  const quoted = text => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return new Blob(
    rows.map(row => `${row.map(quoted).join(",")}\n`),
    {type: "text/csv"},
  );
}

const svgOf = svg => new Blob([new XMLSerializer().serializeToString(svg)], {type: "image/svg+xml"});

async function pngOf(svg) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  await image.decode();
  const scale = Math.min(PNG_SCALE, Math.sqrt(MOST_PNG_PIXELS / (image.width * image.height)));
  const size = {width: Math.floor(scale * image.width), height: Math.floor(scale * image.height)};
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
  return new Promise(resolve => canvas.toBlob(resolve));
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Python reads a text as JSON writes it.
function pythonOf(view) {
  const literal = JSON.stringify;
  const parts = ["study", literal(view.measure.name), `x=${literal(view.x.name)}`];
  if (view.y) parts.push(`y=${literal(view.y.name)}`);
  parts.push(
    `quantifiers=[${view.shown
      .flatMap(series => series.labels)
      .map(label => literal(label))
      .join(", ")}]`,
  );
  // The classes are averaged over unless one is named.
  if (averagedIn(view).some(dimension => dimension.name !== data.classes)) parts.push("average=True", "facets=[]");
  if (data.python_labels) parts.push(`labels=${data.python_labels}`);
  for (const dimension of heldIn(view)) {
    const value = dimension.levels[view.levels.get(dimension.name)].python;
    parts.push(dimension.is_keyword ? `${dimension.name}=${value}` : `**{${literal(dimension.name)}: ${value}}`);
  }
  return `figures.${view.y ? "surface" : "curves"}(${parts.join(", ")})`;
}
