// How an event of `payload.py` is listed and described, in reports and in the inbox.
const MEMBERS_HEADING = "Events, the earliest and strongest first";
const link = (address, text) => element("a", { href: `#${new URLSearchParams(address)}` }, text);
const badge = (event) => element("span", { className: `badge ${event.severity}` }, `${event.score.toFixed(1)} ${event.severity}`);
const eventWords = (event) => [event.sentence, event.severity, event.kind, event.direction, event.id, ...event.channels].join(" ");

function eventColumns(linkTo) {
  const direction = (event) => (event.direction ? `${event.direction === "up" ? "▲" : "▼"} ${event.direction}` : "");
  return [
    { name: "Score", cell: badge, key: (event) => event.score, falling: true },
    { name: "What happened", cell: (event) => linkTo(event), key: (event) => event.sentence, wide: true },
    { name: "Start", cell: (event) => event.start, key: (event) => event.edges[0] },
    { name: "Duration", cell: (event) => event.duration + (event.ongoing ? ", ongoing" : ""), key: (event) => event.length, falling: true },
    { name: "Kind", cell: (event) => event.kind ?? "", key: (event) => event.kind ?? "" },
    { name: "Direction", cell: direction, key: (event) => event.direction ?? "" },
  ];
}

function memberTable(events, linkTo, moreColumns = []) {
  const columns = [...eventColumns(linkTo), ...moreColumns];
  return new Table("members", columns, events, eventWords, columns[2], false);
}

const eventFacts = (event) => ({
  Score: badge(event), Kind: [event.kind, event.direction].filter(Boolean).join(", "), Start: event.start, Peak: event.peak,
  [event.ongoing ? "Ongoing at" : "Last row"]: event.end, Seen: event.seen, Expected: event.expected, Channels: event.channels.join(", "),
});

/** Facts that are null are left out. */
function factList(facts) {
  const known = Object.entries(facts).filter(([, value]) => value !== null);
  return element("dl", {}, ...known.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
}
