// A table that sorts, filters and grows on demand. On a narrow screen its rows become cards.
const PAGE_ROWS = 50;

class Table {
  /** A column has a `name`, a `cell` and a sorting `key`; `falling` sorts the largest first. `items` come sorted by the first, or else by `sortedBy`. */
  constructor(id, columns, items, searchText, sortedBy = columns[0], falling = true) {
    Object.assign(this, { columns, items, searchText, column: sortedBy, falling, words: [], limit: PAGE_ROWS });
    this.heads = columns.map((column) => element("th", { scope: "col" }, element("button", { type: "button", onclick: () => this.sort(column) }, column.name)));
    this.body = element("tbody");
    this.count = element("span", { role: "status" });
    this.more = element("button", { type: "button", onclick: () => this.grow() }, "Show more");
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...this.heads)), this.body);
    this.node = element("div", { id }, table, element("p", { className: "controls" }, this.count, this.more));
    this.draw();
  }

  sort(column) {
    this.sortBy(column, column === this.column ? !this.falling : Boolean(column.falling));
  }

  sortBy(column, falling) {
    Object.assign(this, { column, falling });
    const { compare } = new Intl.Collator("en", { numeric: true }), sign = this.falling ? -1 : 1;
    const order = (a, b) => (typeof a === "string" ? compare(a, b) : a - b);
    this.items = this.items.toSorted((a, b) => sign * order(column.key(a), column.key(b)));
    this.draw();
  }

  search(text) {
    this.words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.draw();
  }

  grow() {
    const firstNew = this.limit;
    this.limit += 4 * PAGE_ROWS;
    this.draw();
    this.body.rows[firstNew].querySelector("a, button").focus();
  }

  draw() {
    const found = this.items.filter((item) => this.words.every((word) => this.searchText(item).toLowerCase().includes(word)));
    const cell = (column, item) => {
      const node = element("td", { className: column.wide ? "wide" : "" }, column.cell(item));
      node.dataset.label = column.name;
      return node;
    };
    this.body.replaceChildren(...found.slice(0, this.limit).map((item) => element("tr", {}, ...this.columns.map((column) => cell(column, item)))));
    this.heads.forEach((head, at) => { head.ariaSort = this.columns[at] !== this.column ? null : this.falling ? "descending" : "ascending"; });
    this.more.hidden = found.length <= this.limit;
    const total = `${numberText(found.length)}${this.words.length ? " that match" : ""}`;
    this.count.textContent = this.more.hidden && !this.words.length ? "" : `Showing ${numberText(Math.min(found.length, this.limit))} of ${total}.`;
  }
}
