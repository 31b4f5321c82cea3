// The file list, the keys and the theme, and what happens when a file is opened.

const { sides, files } = JSON.parse(byId("index").textContent);
const stored = document.querySelectorAll("script.file");
const list = byId("files");
let view = null;
let opened = -1;
const tree = new UnitTree(byId("units"), (offset) => view.showOffset(offset));

/** A side is named by what sets it apart from the other. */
const sideNames = sides.map((side) => {
  const differing = Object.keys(side).filter((key) => sides.some((other) => other[key] !== side[key]));
  const shown = differing.includes("strategy") ? ["strategy", "engine"] : Object.keys(side);
  const words = differing.filter((key) => shown.includes(key));
  const word = (key) => (typeof side[key] === "number" ? `${key} ${side[key]}` : side[key]);
  return words.map(word).join(", ") || side.strategy;
});

function sideTitle(side, index, file) {
  const overlap = side.overlap ? `, overlap ${side.overlap}` : "";
  const settings = `${side.engine} engine · ${number(side.size)} ${side.tokenizer}${overlap}`;
  return html(
    "div",
    { class: `side side${index}` },
    html("b", {}, sideNames[index]),
    html("span", { class: "title faint" }, settings),
    html("span", {}, counted(file.sides[index].chunks.length, "chunk")),
  );
}

function openFile(index) {
  if (!files[index] || index === opened) return;
  opened = index;
  const file = JSON.parse(stored[index].textContent);
  view?.close();
  byId("source").onscroll = null;
  view = new SourceView(byId("source"), file, sides);
  document.title = `${visible(files[index][0])} · Seamline`;
  byId("path").textContent = visible(files[index][0]);
  byId("facts").textContent = `${file.language} · ${counted(file.text ? view.lineStarts.length : 0, "line")}`;
  byId("sides").replaceChildren(...sides.map((side, at) => sideTitle(side, at, file)));
  const curve = file.curve ? [similarity(file, view)] : [];
  byId("charts").replaceChildren(...histograms(file, sides, sideNames, view), ...curve);
  drawUnits();
  makeCurrent(list, list.children[index]);
  list.children[index].scrollIntoView({ block: "nearest" });
}

function drawUnits() {
  tree.draw(view.file.sides[Number(byId("engine").value)].units);
}

/** The address holds the path, so that a reload or a link shows the same file. */
function chooseFile(item) {
  if (!item) return;
  openFile(Number(item.dataset.index));
  location.replace(addressOf(files[opened][0]));
}

function addressOf(path) {
  return `#${encodeURIComponent(path.toWellFormed())}`;
}

function openAddressed() {
  if (files[opened] && addressOf(files[opened][0]) === location.hash) return;
  openFile(Math.max(files.findIndex(([path]) => addressOf(path) === location.hash), 0));
}

const shownFiles = () => [...list.querySelectorAll(".item:not([hidden])")];

function stepFile(step) {
  const beyond = shownFiles().filter((item) => (item.dataset.index - opened) * step > 0);
  chooseFile(beyond.at(step > 0 ? 0 : -1));
}

function drawFiles() {
  const folders = files.map(([path]) => path.slice(0, path.search(/[^/\\]*$/)));
  let shared = folders[0] ?? "";
  for (const folder of folders) {
    while (!folder.startsWith(shared)) shared = shared.slice(0, shared.slice(0, -1).search(/[^/\\]*$/));
  }
  files.forEach(([path, counts], index) => {
    const item = html(
      "div",
      { class: "item", role: "option", tabindex: -1, title: visible(path), "data-index": index },
      html("span", { class: "folder faint" }, folders[index].slice(shared.length)),
      html("span", { class: "title" }, path.slice(folders[index].length)),
      html("span", { class: "faint", title: "Chunks" }, counts.map(number).join(" · ")),
    );
    list.append(item);
  });
  filterFiles();
}

function filterFiles() {
  const wanted = byId("filter").value.toLowerCase();
  files.forEach(([path], index) => (list.children[index].hidden = !path.toLowerCase().includes(wanted)));
  byId("file-count").textContent = (wanted ? `${number(shownFiles().length)} of ` : "") + number(files.length);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

const KEYS = {
  j: () => view?.stepChunk(1),
  k: () => view?.stepChunk(-1),
  h: () => view?.stepChunk(0, 0),
  l: () => view?.stepChunk(0, 1),
  n: () => view?.stepRegion(1),
  p: () => view?.stepRegion(-1),
  "]": () => stepFile(1),
  "[": () => stepFile(-1),
  "/": () => byId("filter").select(),
  u: () => byId("units").querySelector('[tabindex="0"]')?.focus(),
  t: switchTheme,
  "?": () => byId("keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  // Many layouts need AltGr, which counts as Control and Alt, to type a bracket.
  const chord = (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (chord || event.target.matches("input, select") || byId("keys").open || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("filter").addEventListener("input", filterFiles);
byId("filter").addEventListener("keydown", (event) => {
  if (event.key === "Enter") chooseFile(shownFiles()[0]);
  if (event.key === "Enter" || event.key === "Escape") byId("source").focus();
  if (event.key === "ArrowDown") shownFiles()[0]?.focus();
});
byId("theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", KEYS["?"]);
byId("engine").addEventListener("change", drawUnits);
byId("engine").append(...sides.map((side, index) => html("option", { value: index }, side.engine)));
byId("engine").hidden = sides.every((side) => side.engine === sides[0].engine);
addEventListener("hashchange", openAddressed);
navigable(list, chooseFile);

document.body.style.setProperty("--sides", sides.length);
drawFiles();
openAddressed();
