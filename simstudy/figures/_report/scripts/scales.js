// Where a measure's values lie along an axis or a colour bar. All quantifiers of a view share one scale.

const WILD = 4; // times the typical distance from the origin, from which a scale is stretched near that
const FARTHEST = 200; // times that distance; colours end there, or the others' would still be alike
const ROUND_RATIOS = [
  10, 0.1, 100, 0.01, 2, 0.5, 1.2, 0.8, 5, 0.2, 1.1, 0.9, 1.5, 0.7, 1e3, 1e-3, 3, 0.3, 1e4, 1e-4, 1e6,
];

const rounded = value => Number(value.toPrecision(12));
const tickText = value => String(rounded(value)).replace(/^-/, "−");

// The scale holds the measure's reference value, or else 0, and ends at the most that the measure can be.
function scaleOf(measure, slice, asColours) {
  const origin = measure.centre ?? 0;
  const distanceOf = value => (measure.is_ratio ? Math.log(value) : value - origin);
  const byLine = slice.lines.map(line => line.entries.map(entry => distanceOf(entry.value)).filter(Number.isFinite));
  let [low, high] = [0, measure.most === null ? 0 : distanceOf(measure.most)];
  for (const distance of byLine.flat()) [low, high] = [Math.min(low, distance), Math.max(high, distance)];
  for (const end of asColours ? [] : endsOfBands(slice)) {
    const distance = distanceOf(Math.min(end, measure.most ?? Infinity));
    const isPossible = Number.isFinite(distance) && (end > 0 || measure.centre === 0);
    if (isPossible) [low, high] = [Math.min(low, distance), Math.max(high, distance)];
  }
  if (low === high) [low, high] = measure.centre === null ? [0, 1] : [-0.1, 0.1];

  const typical = quantile(
    byLine.map(own => quantile(own.map(Math.abs), 0.9)).filter(reach => reach > 0),
    0.25,
  );
  const isWild = quantile(byLine.map(own => quantile(own.map(Math.abs), 1)).filter(Boolean), 1) > WILD * typical;
  const stretch = isWild ? typical / (asColours ? 4 : 2) : 0;
  const reach = isWild && asColours ? FARTHEST * typical : Infinity;
  const isCut = high > reach || low < -reach;
  [low, high] = [Math.max(low, -reach), Math.min(high, reach)];

  const placeOf = distance => (stretch ? Math.asinh(distance / stretch) : distance);
  let [first, last] = [placeOf(low), placeOf(high)];
  if (!asColours) {
    // room for the markers, but not past an end that the measure cannot cross
    const margin = 0.06 * (last - first);
    if (first < 0 || measure.centre !== null) first -= margin;
    if (measure.most === null) last += margin;
    else first = Math.max(first, placeOf(distanceOf(0)));
  }
  const valueAt = place => {
    const distance = stretch ? stretch * Math.sinh(place) : place;
    return measure.is_ratio ? Math.exp(distance) : distance + origin;
  };
  const shareOf = value => {
    const place = placeOf(distanceOf(measure.is_ratio ? Math.max(value, 0) : value));
    return (Math.min(Math.max(place, first), last) - first) / (last - first);
  };
  const notes = [];
  if (stretch) notes.push(`The scale is stretched near ${tickText(origin)}.`);
  else if (measure.is_ratio) notes.push("The scale is logarithmic.");
  if (isCut) notes.push("Some values lie beyond its end.");
  const ends = [valueAt(first), valueAt(last)];
  return {
    shareOf, // of the way from the low end to the high one
    holds: value => ends[0] <= value && value <= ends[1],
    colourAt: share => colourOf(measure, first + share * (last - first), first, last),
    ticks: most => ticksOf(measure, ends, shareOf, most, !stretch && (!measure.is_ratio || ends[1] < 3 * ends[0])),
    note: notes.join(" "),
  };
}

// One wild error must not take all of the scale, so a band counts up to a few times the typical one.
function endsOfBands(slice) {
  return slice.lines.flatMap(line => {
    const entries = line.entries.filter(entry => Number.isFinite(entry.value + entry.error));
    const most =
      WILD *
      quantile(
        entries.map(entry => entry.error),
        0.5,
      );
    return entries.flatMap(({value, error}) =>
      [-1, 1].map(sign => value + sign * data.decisive * Math.min(error, most)),
    );
  });
}

function quantile(values, level) {
  return Float64Array.from(values).sort()[Math.floor(level * (values.length - 1))];
}

// A reference value gets the middle colour.
function colourOf(measure, place, first, last) {
  const palette = measure.centre === null ? data.palettes.sequential : data.palettes.diverging;
  const share = measure.centre === null ? (place - first) / (last - first) : 0.5 + place / Math.max(-first, last) / 2;
  return palette[Math.round(share * (palette.length - 1))];
}

// Takes each round value in turn, unless it is too near one that was taken.
function ticksOf(measure, [low, high], shareOf, most, isEven) {
  const origin = measure.centre ?? 0;
  const top = Math.ceil(Math.log10(high - low));
  let candidates = [];
  if (isEven) {
    const steps = [-2, -1, 0].flatMap(power => [1, 2, 5].map(step => step * 10 ** (top + power)));
    const step = steps.find(own => (high - low) / own <= most) ?? 10 ** top;
    for (let count = Math.floor(low / step); count <= high / step + 1; count++) candidates.push(count * step);
  } else if (measure.is_ratio) {
    candidates = [1, ...ROUND_RATIOS];
  } else {
    const powers = Array.from({length: 20}, (_, below) => 10 ** (top - below));
    const offsets = [1, 3, 5, 2].flatMap(step => powers.flatMap(power => [step * power, -step * power]));
    candidates = [origin, measure.most ?? origin, ...offsets.map(offset => origin + offset)];
  }
  const slack = 1e-9 * (high - low);
  const ticks = [];
  for (const value of candidates.map(rounded).filter(own => low - slack <= own && own <= high + slack)) {
    if (isEven || ticks.every(other => Math.abs(shareOf(value) - shareOf(other)) >= 1 / (most + 1))) ticks.push(value);
  }
  return ticks.sort((a, b) => a - b).map(value => ({place: value, text: tickText(value)}));
}
