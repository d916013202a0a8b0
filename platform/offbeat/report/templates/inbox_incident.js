// One incident: what happened, the verdict on it, a member's chart, and all members.
const MUTED_TEXT = { expected: "marked as expected", precedent: "like an expected one", window: "in a window" };
const MUTED_COLUMN = { name: "Muted", cell: (event) => MUTED_TEXT[event.muted] ?? "", key: (event) => event.muted ?? "" };

class IncidentPage {
  constructor(style, id, eventId) {
    Object.assign(this, { style, id: encodeURIComponent(id), eventId });
    this.title = element("h2", { tabIndex: -1 });
    this.note = element("input", { placeholder: "Note, such as the cause", ariaLabel: "Note", maxLength: 1024 });
    [this.facts, this.figure, this.members] = [element("div"), element("div"), element("div")];
    this.buttons = element("span", { className: "controls" });
    this.verdict = element("div", { className: "controls", hidden: true }, this.note, this.buttons);
    this.node = element("div", {}, this.title, this.facts, this.verdict, this.figure, this.members);
  }

  async refresh() {
    const incident = await ask(`v1/incidents/${this.id}?limit=1`), events = await ask(`inbox/incidents/${this.id}/members`);
    const chosen = events.find((event) => event.id === this.eventId) ?? events[0];
    if (JSON.stringify([incident, events]) !== this.drawn) {
      this.drawn = JSON.stringify([incident, events]);
      this.drawWords(incident);
      this.drawMembers(incident, events, chosen);
    }
    await this.drawChart(incident, chosen);
  }

  drawWords(incident) {
    this.title.textContent = incident.summary;
    const labels = Object.entries(incident.labels).map((pair) => pair.join("=")).join(", ");
    this.facts.replaceChildren(factList({
      State: stateBadge(incident), Score: badge(incident), Labels: labels || null, Start: utcText(incident.start),
      [incident.ongoing ? "Ongoing at" : "Last row"]: utcText(incident.end), Series: numberText(incident.series_count), Id: incident.id,
    }));
    const change = (...parts) => async () => { await ask(...parts); await this.refresh(); };
    const mark = (verdict, label) => button(label, () => change(`v1/incidents/${this.id}/feedback`, "POST", { verdict, note: this.note.value })(),
      { ariaPressed: String(incident.verdict === verdict) });
    const undo = incident.feedback ? button("Undo", change(`v1/feedback/${incident.feedback}`, "DELETE")) : null;
    redraw(this.buttons, mark("expected", "Expected"), mark("real", "Real"), undo);
    this.verdict.hidden = false;
  }

  drawMembers(incident, events, chosen) {
    const linkTo = (event) => Object.assign(link({ incident: incident.id, event: event.id }, event.sentence), { ariaCurrent: event === chosen ? "true" : null });
    const { column, falling, limit } = this.table ?? {};
    this.table = memberTable(events, linkTo, events.some((event) => event.muted) ? [MUTED_COLUMN] : []);
    this.table.limit = limit ?? this.table.limit;
    if (column) this.table.sortBy(this.table.columns.find(({ name }) => name === column.name) ?? this.table.column, falling);
    const rest = events.length < incident.event_count ? element("p", { className: "quiet" }, `The first ${numberText(events.length)} of ${numberText(incident.event_count)} are listed.`) : null;
    redraw(this.members, element("h2", {}, MEMBERS_HEADING), this.table.node, rest);
  }

  /** New rows wait while the reader is at work in the chart. */
  async drawChart(incident, event) {
    if (this.chart && (this.chart.node.matches(":hover, :focus-within") || String(this.chart.range) !== String(this.wholeRange))) return;
    const [{ lanes, cut }] = await Promise.all([ask(`inbox/incidents/${this.id}/charts/${event.id}`), loadPlotly()]);
    if (!this.node.isConnected || JSON.stringify([lanes, event]) === this.charted) return;
    this.charted = JSON.stringify([lanes, event]);
    this.close();
    const caption = [element("h2", {}, event.series), factList(eventFacts(event))];
    if (!lanes.length) return this.figure.replaceChildren(...caption, element("p", { className: "quiet" }, "This event's rows are no longer kept."));
    const chart = (this.chart = new Chart(this.style, true, [event], event));
    redraw(this.figure, ...caption, chart.node, cut ? element("p", { className: "quiet" }, "The middle of this long event is left out.") : null);
    await chart.add(lanes);
    this.wholeRange = chart.range;
    chart.node.dataset.drawn = event.id;
  }

  close() {
    this.chart?.close();
    this.chart = null;
  }
}
