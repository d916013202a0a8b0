// The inbox's first page: open incidents, the worst first, and past ones, the latest first.
const LOADED_AT_ONCE = 200;

function stateBadge(incident) {
  const state = incident.firing ? "firing" : incident.verdict ?? (incident.muted ? "muted" : "over");
  return element("span", { className: `badge ${state}` }, state + (incident.firing && incident.verdict ? `, ${incident.verdict}` : ""));
}

const INCIDENT_COLUMNS = [
  { name: "Score", cell: badge, key: (one) => one.score, falling: true },
  { name: "What happened", cell: (one) => link({ incident: one.id }, one.summary), key: (one) => one.summary, wide: true },
  { name: "State", cell: stateBadge, key: (one) => stateBadge(one).textContent },
  { name: "Series", cell: (one) => numberText(one.series_count), key: (one) => one.series_count, falling: true },
  { name: "Start", cell: (one) => utcText(one.start), key: (one) => Date.parse(one.start), falling: true },
];

class IncidentList {
  constructor(id, ongoing) {
    Object.assign(this, { id, ongoing, search: "", incidents: [], next: null, pages: 0, node: element("div") });
  }

  /** Refreshing would take away the older pages that the reader has asked for, so it waits for the next search. */
  async refresh(search) {
    if (this.pages > 1 && search === this.search) return;
    this.search = search;
    await this.load(null);
  }

  async load(after) {
    const { search } = this, query = { ongoing: this.ongoing, search, limit: LOADED_AT_ONCE, ...(after && { after }) };
    const page = await ask(`v1/incidents?${new URLSearchParams(query)}`);
    if (search !== this.search || (after && after !== this.next)) return; // a later request has overtaken it
    const incidents = [...(after ? this.incidents : []), ...page.incidents];
    if (this.table && JSON.stringify([incidents, search]) === this.drawn) return;
    Object.assign(this, { incidents, next: page.next, pages: after ? this.pages + 1 : 1, drawn: JSON.stringify([incidents, search]) });
    this.draw(Boolean(after));
  }

  draw(showAll) {
    const { column = INCIDENT_COLUMNS.at(this.ongoing ? 0 : -1), falling = true, limit } = this.table ?? {};
    this.table = new Table(this.id, INCIDENT_COLUMNS, this.incidents, () => "");
    this.table.limit = showAll ? this.incidents.length : limit ?? this.table.limit;
    this.table.sortBy(column, falling);
    const older = element("p", { className: "controls" }, `The latest ${numberText(this.incidents.length)} are loaded.`, button("Load older", () => this.load(this.next)));
    const none = element("p", { className: "quiet" }, this.search ? "None that match." : "None.");
    redraw(this.node, this.incidents.length ? this.table.node : none, this.next ? older : null);
  }
}

class ListPage {
  constructor() {
    this.lists = [new IncidentList("open", true), new IncidentList("past", false)];
    this.search = element("input", { type: "search", id: "search", placeholder: "Search labels, series, kinds", ariaLabel: "Search", maxLength: 1024 });
    this.search.oninput = () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(reporting(() => this.refresh()), 250);
    };
    const [open, past] = this.lists.map((list) => list.node);
    this.node = element("div", {}, element("div", { className: "controls" }, this.search), element("h2", { tabIndex: -1 }, "Open"), open, element("h2", {}, "Past"), past);
  }

  refresh() { return Promise.all(this.lists.map((list) => list.refresh(this.search.value))); }
}
