// What explorer.py provides, and the entries of one view of it.
//
// A view has a `measure`, the dimensions `x` and perhaps `y`, the quantifiers' series that are `shown`, and `levels`:
// the place of each dimension's value, by its name. The place past the last value is that of the average.

const data = JSON.parse(document.getElementById("explorer-data").textContent);
const dimensionNamed = name => data.dimensions.find(dimension => dimension.name === name);
const isAverage = (dimension, level) => level === dimension.levels.length;
const axesOf = view => (view.y ? [view.x, view.y] : [view.x]);

// Some measures are one number for all classes.
const appliesTo = (measure, dimension) => dimension.name !== data.classes || measure.dimensions.includes(data.classes);

// The classes' signed values sum to 0.
const offersAverage = (measure, dimension) =>
  dimension.has_average && !(measure.is_signed && dimension.name === data.classes);

// The dimensions whose menus apply.
function fixedIn(view) {
  return data.dimensions.filter(dimension => appliesTo(view.measure, dimension) && !axesOf(view).includes(dimension));
}

const averagedIn = view => fixedIn(view).filter(dimension => isAverage(dimension, view.levels.get(dimension.name)));
const heldIn = view => fixedIn(view).filter(dimension => !isAverage(dimension, view.levels.get(dimension.name)));

const unpacked = new Map();
function unpack(text) {
  if (!unpacked.has(text)) {
    const letters = atob(text);
    const bytes = new Uint8Array(letters.length);
    for (let i = 0; i < letters.length; i++) bytes[i] = letters.charCodeAt(i);
    unpacked.set(text, new Float32Array(bytes.buffer));
  }
  return unpacked.get(text);
}

function placeOf(row, dimensions, levels) {
  return dimensions.reduce((place, own) => place * (own.levels.length + own.has_average) + levels.get(own.name), row);
}

// The points of the view, row by row, and each shown series' entry at each of them.
function sliceOf(view) {
  const points = [];
  for (const row of view.y ? view.y.levels.keys() : [0]) {
    for (const column of view.x.levels.keys()) {
      const levels = new Map(view.levels).set(view.x.name, column);
      points.push({column, row, levels: view.y ? levels.set(view.y.name, row) : levels});
    }
  }
  // A map of the baseline against itself would be blank.
  const isRival = series => series.members.length > 1 || series.members[0].row !== data.baseline.row;
  const rivals = view.y && view.measure.is_paired ? view.shown.filter(isRival) : [];
  const shown = rivals.length ? rivals : view.shown;
  const entryAt = entryReader(view.measure);
  return {points, lines: shown.map(series => ({series, entries: points.map(point => entryAt(series, point.levels))}))};
}

function entryReader(measure) {
  const arrays = [measure.values, measure.errors, measure.left_out, data.undefined];
  const [values, errors, leftOut, undefinedShares] = arrays.map(text => text && unpack(text));
  const [dimensions, factors] = [measure.dimensions, data.factors].map(names => names.map(dimensionNamed));
  return (series, levels) => {
    const member = series.members.find(own => own.options.every(([name, level]) => levels.get(name) === level));
    if (!member) return {value: NaN, error: NaN};
    const place = placeOf(member.row, dimensions, levels);
    const shareOf = row => undefinedShares[placeOf(row, factors, levels)];
    const entry = {
      member,
      value: values[place],
      error: errors ? errors[place] : NaN,
      leftOut: leftOut ? leftOut[place] : 0,
      undefinedShare: measure.from_estimates ? shareOf(member.row) : 0,
      baselineShare: measure.is_paired && member.row !== data.baseline.row ? shareOf(data.baseline.row) : 0,
    };
    const isOften = entry.undefinedShare > data.often || entry.baselineShare > data.often;
    entry.isDoubtful = !Number.isNaN(entry.value) && (isOften || entry.leftOut > 0);
    return entry;
  };
}

function written(value, digits) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "no value" : "overflow";
  const isLong = Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e9; // or it would get an exponent
  return (isLong ? value.toFixed(0) : value.toPrecision(digits)).replace(/^-/, "−");
}

function entryText(entry) {
  if (!Number.isFinite(entry.value)) return written(entry.value);
  const percent = share => `${written(100 * share, 3)}%`;
  const parts = [written(entry.value, 4) + (Number.isFinite(entry.error) ? ` (${written(entry.error, 2)})` : "")];
  if (entry.undefinedShare > 0) parts.push(`${percent(entry.undefinedShare)} undefined`);
  if (entry.baselineShare > 0) parts.push(`${percent(entry.baselineShare)} undefined for ${data.baseline.title}`);
  if (entry.leftOut > 0) parts.push(`without ${percent(entry.leftOut)} of the cells`);
  return parts.join(", ");
}

function whyMissing(measure, entry) {
  const because = reason => (reason ? `, as ${reason}` : "");
  if (!entry.member) return "it was not run with these values of its options";
  if (Number.isNaN(entry.undefinedShare)) return `it was ${data.no_cell} here`;
  if (entry.undefinedShare === 1) return `all its estimates are undefined${because(entry.member.why_undefined)}`;
  if (!(entry.baselineShare < 1)) return `the baseline, ${data.baseline.title}, has no estimate`;
  const theory = !measure.from_estimates && entry.member.why_no_theory;
  return measure.why_missing + (theory ? ` (${theory})` : "");
}

// A sentence for each reason why values are missing.
function gapsIn(view, slice) {
  const namesByGap = new Map();
  for (const {series, entries} of slice.lines) {
    const missing = entries.filter(entry => Number.isNaN(entry.value));
    const reasons = [...new Set(missing.map(entry => whyMissing(view.measure, entry)))];
    const where = missing.length < entries.length ? ` at ${missing.length} of ${entries.length} points` : "";
    const gap = `${where}: ${reasons.join("; or ")}.`;
    if (missing.length) namesByGap.set(gap, [...(namesByGap.get(gap) ?? []), series.title]);
  }
  return [...namesByGap].map(([gap, names]) => `No value for ${names.join(", ")}${gap}`);
}
