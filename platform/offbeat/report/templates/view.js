// The overview, and a page for each incident, event and series, each with its own address.
const FIRST_LANES = 4;
const eventLink = (event, text = event.sentence) => link({ event: event.id }, text);
const incidentLink = (incident, text = incident.sentence) => link({ incident: incident.id }, text);

class View {
  /**
   * `source` is all that the view knows of where data lies: `channels`, `series`, `events` and `incidents` as in
   * `incidents.py`, `laneNames(series)`, and `lane(series, name)`, which may be asynchronous.
   */
  constructor(root, style, source) {
    Object.assign(this, { style, source, title: document.title, isLong: source.series[0]?.name != null });
    this.overview = element("div", { id: "overview" });
    this.detail = element("div", { id: "detail" });
    root.replaceChildren(this.overview, this.detail);
    this.fillOverview();
    addEventListener("hashchange", () => this.route(true));
    addEventListener("keydown", (key) => { if (key.key === "Escape" && this.overview.hidden) location.hash = ""; });
    this.overview.addEventListener("click", (click) => { this.left = click.target.closest("a") ?? this.left; });
    this.route(false);
  }

  seriesLink(series) { return link({ series: series.name }, series.name); }

  eventTable(id, events) { return new Table(id, eventColumns(eventLink), events, eventWords); }

  membersOf(incident) {
    this.eventsById ??= new Map(this.source.events.map((event) => [event.id, event]));
    return incident.events.map((id) => this.eventsById.get(id));
  }

  incidentTable(incidents) {
    const [score, sentence, start, length] = eventColumns(incidentLink);
    const count = { name: "Events", cell: (one) => numberText(one.count), key: (one) => one.count, falling: true };
    const columns = [score, sentence, count, { ...start, key: (one) => this.membersOf(one)[0].edges[0] }, length];
    return new Table("incidents", columns, incidents, (one) => [one.sentence, one.group, one.id, ...this.membersOf(one).map(eventWords)].join(" "));
  }

  fillOverview() {
    const { events, series, incidents } = this.source, tables = [];
    if (incidents.length) tables.push(["Incidents", this.incidentTable(incidents)]);
    if (events.length) tables.push(["Events", this.eventTable("events", events)]);
    if (this.isLong) {
      tables.push(["Series", new Table("series", [
        { name: "Worst score", cell: (one) => one.score?.toFixed(2) ?? "not scored", key: (one) => one.score ?? 0, falling: true },
        { name: "Series", cell: (one) => this.seriesLink(one), key: (one) => one.name, wide: true },
        { name: "Events", cell: (one) => numberText(one.count), key: (one) => one.count, falling: true },
        { name: "Rows", cell: (one) => numberText(one.rows), key: (one) => one.rows, falling: true },
      ], series, (one) => one.name)]);
    }
    const search = element("input", { type: "search", id: "search", placeholder: "Search series, channels, kinds", ariaLabel: "Search" });
    search.oninput = () => tables.forEach(([, table]) => table.search(search.value));
    const jump = element("button", { type: "button", onclick: () => byId("series").querySelector("button").focus() }, "Go to series");
    if (tables.length) this.overview.append(element("div", { className: "controls" }, search, this.isLong && tables.length > 1 ? jump : null));
    for (const [name, table] of tables) this.overview.append(element("h2", {}, name), table.node);
  }

  async route(moveFocus) {
    const { events, series, incidents } = this.source, address = new URLSearchParams(location.hash.slice(1));
    const incident = incidents.find((one) => one.id === address.get("incident"));
    const event = incident ? this.membersOf(incident)[0] : events.find((one) => one.id === address.get("event"));
    const chosen = event ? series[event.series] : series.find((one) => one.name !== null && one.name === address.get("series"));
    this.chart?.close();
    this.chart = null;
    this.overview.hidden = Boolean(chosen);
    document.title = chosen ? `${(incident ?? event)?.sentence ?? chosen.name} · ${this.title}` : this.title;
    this.detail.replaceChildren(...(incident ? this.incidentHeading(incident) : chosen ? this.heading(chosen, event) : []));
    byId("unknown")?.remove();
    if (!chosen && ["incident", "event", "series"].some((name) => address.has(name))) {
      this.overview.prepend(element("p", { id: "unknown", role: "alert" }, "This page does not hold the incident, event or series that the address names."));
    }
    if (moveFocus) (chosen ? this.detail.querySelector("h2") : this.left)?.focus();
    if (moveFocus && chosen) scrollTo(0, 0);
    if (chosen || (!this.isLong && series.length)) await this.showChart(chosen ?? series[0], event ?? null, incident);
  }

  incidentHeading(incident) {
    const facts = { Score: badge(incident), Group: incident.group || null, Start: incident.start, [incident.ongoing ? "Ongoing at" : "Last row"]: incident.end, Events: numberText(incident.count) };
    return [element("nav", { className: "controls" }, link({}, "← Overview")), element("h2", { tabIndex: -1 }, incident.sentence), factList(facts)];
  }

  heading(series, event) {
    const { events } = this.source, rank = events.indexOf(event);
    const links = [link({}, "← Overview")], incident = this.source.incidents.find((one) => one.events.includes(event?.id));
    if (incident?.count > 1) links.push(incidentLink(incident, "Its incident"));
    if (event && this.isLong) links.push(Object.assign(this.seriesLink(series), { textContent: "Whole series" }));
    if (rank > 0) links.push(eventLink(events[rank - 1], "Worse event"));
    if (event && events[rank + 1]) links.push(eventLink(events[rank + 1], "Next event"));
    const parts = [element("nav", { className: "controls" }, ...links), element("h2", { tabIndex: -1 }, event?.sentence ?? series.name)];
    return event ? [...parts, factList(eventFacts(event))] : parts;
  }

  async showChart(series, event, incident) {
    const { source } = this, number = source.series.indexOf(series), events = source.events.filter((one) => one.series === number);
    const chart = (this.chart = new Chart(this.style, series.dated, events, event));
    await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume))); // the words are painted first
    if (chart !== this.chart) return;
    const held = source.laneNames(number), channels = source.channels[series.channels];
    this.detail.append(held.length ? chart.node : element("p", {}, "This chart was left out, to keep the page small."));
    if (this.isLong && !event && events.length) this.detail.append(element("h2", {}, "Events"), this.eventTable("own-events", events).node);
    if (incident) this.detail.append(element("h2", {}, MEMBERS_HEADING), memberTable(this.membersOf(incident), eventLink).node);
    if (!held.length) return;
    const blamed = event ? event.channels : [...events.map((one) => one.channels[0]), ...events.flatMap((one) => one.channels), ...channels];
    const names = [...new Set(blamed)].map((name) => String(channels.indexOf(name))).filter((name) => held.includes(name)).slice(0, FIRST_LANES);
    const others = held.filter((name) => name !== "score" && !names.includes(name));
    if (others.length) {
      const options = others.map((name) => new Option(channels[name], name));
      const select = element("select", { id: "channel", ariaLabel: "Another channel" }, ...options);
      const add = async () => {
        const name = select.value;
        select.selectedOptions[0]?.remove();
        if (name) await chart.add([await source.lane(number, name)], true);
      };
      chart.controls.append(select, element("button", { type: "button", onclick: add }, "Add channel"));
    }
    const lanes = await Promise.all([...names, "score"].map((name) => source.lane(number, name)));
    if (chart !== this.chart) return; // the reader has moved on
    await chart.add(lanes.map((lane, at) => ({ ...lane, isScore: at === names.length })));
    chart.node.dataset.drawn = (incident ?? event)?.id ?? "series";
  }
}
