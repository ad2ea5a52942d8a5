// A view in the page's address, as in #explorer&measure=bias&x=prevalence&at.n_test=100&average=pos_a&show=MS&show=CS.
// The first word is the part of the page to scroll to. What follows # is never sent to a server.

function addressOf(view, part) {
  const pairs = new URLSearchParams({measure: view.measure.name, x: view.x.name, y: view.y?.name ?? ""});
  for (const dimension of data.dimensions) {
    const level = view.levels.get(dimension.name);
    if (isAverage(dimension, level)) pairs.append("average", dimension.name);
    else pairs.append(`at.${dimension.name}`, dimension.levels[level].key);
  }
  for (const name of view.shown.length ? view.shown.map(series => series.name) : [""]) pairs.append("show", name);
  return `#${part}&${pairs}`;
}

// Returns the view, and the pairs that this report has nothing for, as in a link to an earlier state of the study.
function viewAt(address) {
  const view = {
    measure: data.measures[0],
    levels: new Map(data.dimensions.map(own => [own.name, Math.floor((own.levels.length - 1) / 2)])),
    shown: data.series.filter(series => series.is_shown),
  };
  const pairs = [...new URLSearchParams(address.replace(/^#[^&=]*(&|$)|^#/, ""))];
  for (const [key, value] of data.opening) apply(view, key, value);
  if (pairs.some(([key]) => key === "show")) view.shown = [];
  const unknown = pairs.filter(([key, value]) => !apply(view, key, value));
  return {view: settled(view), unknown};
}

// Returns whether the pair is known.
function apply(view, key, value) {
  if (key === "measure") {
    const measure = data.measures.find(own => own.name === value);
    view.measure = measure ?? view.measure;
    return Boolean(measure);
  }
  if (key === "x" || key === "y") {
    view[key] = dimensionNamed(value);
    return Boolean(view[key]) || value === "";
  }
  if (key === "show") {
    view.shown = data.series.filter(series => series.name === value || view.shown.includes(series));
    return value === "" || view.shown.some(series => series.name === value);
  }
  if (key === "average" && dimensionNamed(value)?.has_average) {
    view.levels.set(value, dimensionNamed(value).levels.length);
    return true;
  }
  const dimension = key.startsWith("at.") && dimensionNamed(key.slice("at.".length));
  const level = dimension ? dimension.levels.findIndex(own => own.key === value) : -1;
  if (level >= 0) view.levels.set(dimension.name, level);
  return level >= 0;
}

// Replaces the choices that do not go together.
function settled(view) {
  const usable = data.dimensions.filter(dimension => appliesTo(view.measure, dimension));
  const x = usable.includes(view.x) ? view.x : (usable.find(dimension => dimension !== view.y) ?? usable[0]);
  const y = usable.includes(view.y) && view.y !== x ? view.y : undefined;
  const levels = new Map(view.levels);
  for (const dimension of usable) {
    const isOffered = !isAverage(dimension, levels.get(dimension.name)) || offersAverage(view.measure, dimension);
    if (!isOffered) levels.set(dimension.name, 0);
  }
  return {...view, x, y, levels};
}
