// The feedback that has been given, and a form for windows.

function windowText({ start, end, timezone, repeat, until, labels, stream }) {
  const local = (time) => time.slice(0, 16).replace("T", " ");
  const scope = [...Object.entries(labels).map((pair) => pair.join("=")), ...(stream ? [stream] : [])].join(", ") || "all series";
  return `${local(start)} to ${local(end)} (${timezone})${repeat ? `, ${repeat}` : ""}${until ? ` until ${local(until)}` : ""}, for ${scope}`;
}

function readLabels(text) {
  const pairs = text.split(",").filter((part) => part.trim()).map((part) => part.match(/^\s*([^=]+?)\s*=\s*(.*?)\s*$/)?.slice(1));
  if (pairs.includes(undefined)) throw new Error("Write labels as NAME=VALUE, with commas between them.");
  return Object.fromEntries(pairs);
}

class FeedbackPage {
  constructor() {
    const form = byId("window-form").content.firstElementChild.cloneNode(true);
    form.timezone.defaultValue = Intl.DateTimeFormat().resolvedOptions().timeZone;
    form.onsubmit = reporting(async () => {
      const given = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
      await ask("v1/feedback/windows", "POST", { ...given, labels: readLabels(given.labels ?? "") });
      form.reset();
      await this.load();
    });
    this.list = element("div");
    this.node = element("div", {},
      element("h2", { tabIndex: -1 }, "New window"), element("p", { className: "quiet" }, "Events in a window do not page. Without a start, it begins now."), form,
      element("h2", {}, "Feedback"), element("p", {}, button("Export verdicts as labels", () => this.download())), this.list);
  }

  async refresh() { if (!this.feedback) await this.load(); }

  async load(after = null) {
    const page = await ask(`v1/feedback?${new URLSearchParams({ limit: LOADED_AT_ONCE, ...(after && { after }) })}`);
    this.feedback = [...(after ? this.feedback : []), ...page.feedback];
    const subject = (one) => (one.window ? windowText(one.window) : link({ incident: one.incident }, `Incident ${one.incident}`));
    const undo = (one) => button("Undo", async () => { await ask(`v1/feedback/${one.id}`, "DELETE"); await this.load(); });
    const table = new Table("given", [
      { name: "Given", cell: (one) => utcText(one.created).slice(0, 16), key: (one) => one.created, falling: true },
      { name: "Kind", cell: (one) => one.kind, key: (one) => one.kind },
      { name: "About", cell: (one) => element("span", {}, subject(one), one.note ? `: ${one.note}` : null), key: (one) => one.note, wide: true },
      { name: "Action", cell: undo, key: () => 0 },
    ], this.feedback, () => "");
    redraw(this.list, this.feedback.length ? table.node : element("p", { className: "quiet" }, "None."), page.next ? button("Load older", () => this.load(page.next)) : null);
  }

  async download() {
    const href = URL.createObjectURL(await (await request("v1/feedback/labels")).blob());
    element("a", { href, download: "incidents.csv" }).click();
    URL.revokeObjectURL(href);
  }
}
