// The unit tree, drawn as a flat list: a unit's children are added when it is unfolded.

const UNFOLDED_UNITS = 600;
const DEEPEST_INDENT = 12;

class UnitTree {
  constructor(root, onChoose) {
    this.root = root;
    navigable(root, (item, event) => {
      makeCurrent(root, item);
      if (event.target.closest(".fold")) this.toggle(item);
      else onChoose(this.units[item.dataset.index][1]);
    });
    root.addEventListener("keydown", (event) => {
      const state = { ArrowLeft: "true", ArrowRight: "false" }[event.key];
      if (state && event.target.getAttribute("aria-expanded") === state) this.toggle(event.target);
      else if (event.key === "ArrowLeft") this.parentOf(event.target)?.focus();
    });
  }

  /** Each unit is [depth, start, first line, last line, category, name], parents first. */
  draw(units) {
    this.units = units;
    this.root.replaceChildren(this.items(-1, units.length <= UNFOLDED_UNITS));
    if (units.length) this.root.firstChild.tabIndex = 0;
    else this.root.append(html("p", { class: "empty" }, "None in this file."));
  }

  /** The items below the unit at `parent`: all of them, or its children alone. */
  items(parent, unfolded) {
    const items = document.createDocumentFragment();
    const level = parent < 0 ? 0 : this.units[parent][0] + 1;
    for (let index = parent + 1; this.units[index]?.[0] >= level; index++) {
      if (unfolded || this.units[index][0] === level) items.append(this.item(index, unfolded));
    }
    return items;
  }

  item(index, unfolded) {
    const [depth, , first, last, category, name] = this.units[index];
    const place = { "aria-level": depth + 1, "data-index": index, "data-category": category };
    const item = html(
      "div",
      { class: "item", role: "treeitem", tabindex: -1, title: visible(`${category} ${name}`), ...place },
      html("span", { class: "fold" }),
      html("span", { class: "swatch" }),
      html("span", { class: name ? "title" : "title faint" }, name || category),
      html("span", { class: "faint" }, lineRange([first, last])),
    );
    item.style.setProperty("--depth", Math.min(depth, DEEPEST_INDENT));
    if (this.units[index + 1]?.[0] > depth) item.setAttribute("aria-expanded", unfolded);
    return item;
  }

  depthOf(item) {
    return this.units[item.dataset.index][0];
  }

  parentOf(item) {
    let above = item;
    while (above && this.depthOf(above) >= this.depthOf(item)) above = above.previousSibling;
    return above;
  }

  toggle(item) {
    const state = item.getAttribute("aria-expanded");
    if (!state) return;
    makeCurrent(this.root, item);
    item.setAttribute("aria-expanded", state === "false");
    if (state === "false") item.after(this.items(Number(item.dataset.index), false));
    while (state === "true" && item.nextSibling && this.depthOf(item.nextSibling) > this.depthOf(item)) {
      item.nextSibling.remove();
    }
  }
}
