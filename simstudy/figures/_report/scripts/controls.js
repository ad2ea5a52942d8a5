// The explorer's menus, and all that follows them. The address is the one record of the view.

const MOST_ROWS = 300;
const PAPER_WIDTH = 680; // pixels between the margins of A4
const SAVED_WIDTH = 880;
const byId = id => document.getElementById(id);

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// The menus

function menu(title, texts) {
  const label = add(byId("explorer-menus"), "label");
  add(label, "span", {textContent: title});
  const select = add(label, "select", {ariaLabel: title});
  texts.forEach((text, value) => add(select, "option", {textContent: text, value}));
  return select;
}

const titles = data.dimensions.map(dimension => dimension.title);
const measureMenu = menu(
  "Measure",
  data.measures.map(measure => measure.title),
);
const xMenu = menu("Horizontal axis", titles);
const yMenu = menu("Vertical axis", ["The measure", ...titles]);
const levelMenus = data.dimensions.map(own =>
  menu(own.title, [...own.levels.map(level => level.text), ...(own.has_average ? ["Average"] : [])]),
);
const boxes = data.series.map(series => {
  const label = add(byId("explorer-series"), "label");
  const box = add(label, "input", {type: "checkbox"});
  label.append(series.title);
  return box;
});

function viewInMenus() {
  return settled({
    measure: data.measures[measureMenu.selectedIndex],
    x: data.dimensions[xMenu.selectedIndex],
    y: data.dimensions[yMenu.selectedIndex - 1],
    levels: new Map(data.dimensions.map((dimension, place) => [dimension.name, levelMenus[place].selectedIndex])),
    shown: data.series.filter((_, place) => boxes[place].checked),
  });
}

function setMenus(view) {
  measureMenu.selectedIndex = data.measures.indexOf(view.measure);
  xMenu.selectedIndex = data.dimensions.indexOf(view.x);
  yMenu.selectedIndex = data.dimensions.indexOf(view.y) + 1;
  data.dimensions.forEach((dimension, place) => {
    xMenu.options[place].disabled = !appliesTo(view.measure, dimension);
    yMenu.options[place + 1].disabled = !appliesTo(view.measure, dimension) || dimension === view.x;
    const select = levelMenus[place];
    select.selectedIndex = view.levels.get(dimension.name);
    select.parentNode.hidden = !fixedIn(view).includes(dimension);
    if (dimension.has_average) select.lastChild.disabled = !offersAverage(view.measure, dimension);
  });
  data.series.forEach((series, place) => (boxes[place].checked = view.shown.includes(series)));
}

// What is shown

let view, slice, picture;

function show() {
  const asked = viewAt(location.hash);
  view = asked.view;
  slice = sliceOf(view);
  setMenus(view);
  draw(byId("explorer-plot").clientWidth);
  tabulate();
  const alerts = view.shown.length ? gapsIn(view, slice) : ["Tick a quantifier."];
  if (asked.unknown.length) {
    const pairs = asked.unknown.map(pair => pair.join("=")).join(", ");
    alerts.unshift(`The address asks for ${pairs}, which this report does not have. The menus say what is shown.`);
  }
  byId("explorer-gaps").replaceChildren();
  for (const textContent of alerts) add(byId("explorer-gaps"), "p", {textContent, className: "alert"});
  const isAveraged = averagedIn(view).length > 0;
  const geometric = isAveraged && view.measure.is_ratio ? "An average of ratios is their geometric mean." : "";
  const notes = [view.measure.note, geometric, isAveraged && data.on_averages, data.note];
  byId("explorer-note").textContent = notes.filter(Boolean).join(" ");
  const lacksCells =
    view.y && slice.lines.some(line => line.entries.some(entry => entry.leftOut > 0 && entry.isDoubtful));
  const remark = lacksCells ? "  # its maps hatch the averages that lack cells" : "";
  byId("explorer-python").textContent = pythonOf(view) + remark;
  byId("explorer-exports").hidden = !view.shown.length;
}

function draw(width) {
  hideValues();
  picture = view.shown.length ? pictureOf(view, slice, width) : null;
  byId("explorer-plot").replaceChildren(...(picture ? [picture.svg] : []));
}

function tabulate() {
  const table = byId("explorer-table");
  table.replaceChildren();
  const count = slice.points.length;
  const cut = count > MOST_ROWS ? ` The first ${MOST_ROWS} of ${count} rows; the CSV has all.` : "";
  const errors = view.measure.errors ? ", with its standard error" : "";
  add(table, "caption", {textContent: `${view.measure.title}${errors}.${cut}`});
  const header = add(add(table, "thead"), "tr");
  for (const own of [...axesOf(view), ...slice.lines.map(line => line.series)])
    add(header, "th", {textContent: own.title});
  const body = add(table, "tbody");
  slice.points.slice(0, MOST_ROWS).forEach((point, place) => {
    const row = add(body, "tr");
    for (const axis of axesOf(view)) add(row, "th", {textContent: axis.levels[point.levels.get(axis.name)].text});
    for (const line of slice.lines) add(row, "td", {textContent: entryText(line.entries[place])});
  });
}

// The values under the pointer. One box lists all quantifiers, and lies outside the panel, so it hides no line.

const MOST_LISTED = 8;

function hideValues() {
  byId("explorer-values").hidden = true;
  picture?.svg.querySelector(".pointer")?.remove();
  for (const line of picture?.svg.querySelectorAll(".line") ?? []) line.classList.remove("faded");
}

function showValues(event) {
  hideValues();
  if (!picture) return;
  const frame = picture.svg.getBoundingClientRect();
  const zoom = frame.width / picture.svg.viewBox.baseVal.width;
  const [x, y] = [(event.clientX - frame.left) / zoom, (event.clientY - frame.top) / zoom];
  const panel = picture.panels.find(
    ({box}) => box.left <= x && x <= box.right && box.top - 8 <= y && y <= box.bottom + 8,
  );
  if (!panel) return;
  const found = panel.nearest(x, y);
  const pointer = shape(picture.svg, "g", {class: "pointer", fill: "none"});
  if (found.group) {
    shape(pointer, "path", {d: `M${found.x},${panel.box.top}V${panel.box.bottom}`, stroke: "#999"});
    for (const line of picture.svg.querySelectorAll(".line")) line.classList.toggle("faded", line !== found.group);
  }
  if (!Number.isNaN(found.y)) {
    shape(pointer, "circle", {cx: found.x, cy: found.y, r: 8, stroke: "white", "stroke-width": 4});
    shape(pointer, "circle", {cx: found.x, cy: found.y, r: 8, stroke: "black", "stroke-width": 1.5});
  }

  const box = byId("explorer-values");
  listValues(box, found);
  const [top, bottom] = [zoom * (panel.box.top - 6), zoom * (panel.box.bottom + 24)];
  const fitsBelow = frame.top + bottom + box.offsetHeight <= innerHeight;
  box.style.top = `${fitsBelow || frame.top + top < box.offsetHeight ? bottom : top - box.offsetHeight}px`;
  box.style.left = `${Math.max(0, Math.min(zoom * found.x - box.offsetWidth / 2, frame.width - box.offsetWidth))}px`;
}

// Of many quantifiers, those nearest in value to the chosen one are listed.
function listValues(box, {line: chosen, point}) {
  const valueOf = line => line.entries[point].value;
  const distanceOf = line =>
    line === slice.lines[chosen] ? -1 : Math.abs(valueOf(line) - valueOf(slice.lines[chosen]));
  const orLast = value => (Number.isNaN(value) ? Number.MAX_VALUE : value);
  const lines = [...slice.lines].sort((a, b) => orLast(distanceOf(a)) - orLast(distanceOf(b))).slice(0, MOST_LISTED);
  const {levels} = slice.points[point];
  box.replaceChildren();
  box.style.left = 0; // so that it is measured with all the room
  box.hidden = false;
  add(box, "div", {
    textContent: axesOf(view)
      .map(own => own.levels[levels.get(own.name)].phrase)
      .join(", "),
  });
  const table = add(box, "table");
  for (const line of lines.sort((a, b) => orLast(-valueOf(a)) - orLast(-valueOf(b)))) {
    const row = add(table, "tr", {className: line === slice.lines[chosen] ? "chosen" : ""});
    const name = add(row, "th", {textContent: line.series.title});
    if (!view.y) {
      const sample = shape(null, "svg", {width: 16, height: 12});
      drawMarker(sample, line.series, 6, 7);
      name.prepend(sample);
    }
    add(row, "td", {textContent: entryText(line.entries[point])});
  }
}

// Events

function scrollToPart() {
  byId(location.hash.slice(1).split("&")[0])?.scrollIntoView();
}

byId("explorer-controls").addEventListener("change", () => {
  history.pushState(null, "", addressOf(viewInMenus(), "explorer"));
  show();
});
addEventListener("popstate", show);
addEventListener("pageshow", () => setMenus(view)); // whatever the browser has restored in them
addEventListener("load", () => performance.getEntriesByType("navigation")[0]?.type === "navigate" && scrollToPart());

// A link within the page keeps the view in the address.
document.addEventListener("click", event => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || !location.hash.includes("&")) return;
  event.preventDefault();
  history.pushState(null, "", addressOf(view, link.hash.slice(1)));
  scrollToPart();
});

byId("explorer-plot").addEventListener("pointermove", event => event.pointerType === "mouse" && showValues(event));
byId("explorer-plot").addEventListener("pointerleave", event => event.pointerType === "mouse" && hideValues());
document.addEventListener("pointerup", showValues); // a tap elsewhere hides them

const savedPicture = () => pictureOf(view, slice, SAVED_WIDTH).svg;
const files = {svg: () => svgOf(savedPicture()), png: () => pngOf(savedPicture()), csv: () => csvOf(view, slice)};
for (const [suffix, make] of Object.entries(files)) {
  byId(`explorer-${suffix}`).addEventListener("click", async () => {
    download(await make(), `${data.name}-${view.measure.name}.${suffix}`);
  });
}

addEventListener("beforeprint", () => draw(PAPER_WIDTH));
addEventListener("afterprint", () => draw(byId("explorer-plot").clientWidth));
addEventListener("resize", () => {
  const width = byId("explorer-plot").clientWidth;
  if (picture && width !== picture.svg.viewBox.baseVal.width) draw(width);
});
show();
