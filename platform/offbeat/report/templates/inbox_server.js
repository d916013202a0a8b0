// The inbox's requests. Paths are relative, so that it also works under a proxy's prefix.
const KEY_ITEM = "offbeat-api-key";

class NeedsKey extends Error {}

/** The key goes in a header, never in a cookie, so that no other site can make the browser send it. */
async function request(path, method = "GET", body = undefined) {
  const key = sessionStorage.getItem(KEY_ITEM);
  const bytes = key && String.fromCharCode(...new TextEncoder().encode(key));
  const reply = await fetch(path, { method, body: JSON.stringify(body), cache: "no-store", headers: key ? { "X-API-Key": bytes } : {} })
    .catch(() => { throw new Error("The server does not answer. What is shown may be out of date."); });
  if (reply.status === 401) throw new NeedsKey(key ? "The server did not accept that key." : "");
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered with status ${reply.status}.`);
}

const ask = async (...parts) => (await request(...parts)).json();

/** Wraps a handler so that the reader sees what went wrong. */
const reporting = (work) => async (event) => {
  event?.preventDefault?.();
  try {
    await work(event);
    byId("fault").textContent = "";
  } catch (error) {
    byId("fault").textContent = error.message;
    byId("key").hidden = !(error instanceof NeedsKey);
    if (error instanceof NeedsKey) byId("key").key.focus();
  }
};

let plotlyLoading = null;
function loadPlotly() {
  return (plotlyLoading ??= new Promise((onload, fail) => {
    const onerror = () => { plotlyLoading = null; fail(new Error("The chart's script did not load.")); };
    document.head.append(element("script", { nonce: NONCE, src: "inbox/plotly.js", onload, onerror }));
  }));
}

const button = (label, work, properties = {}) => element("button", { type: "button", onclick: reporting(work), ...properties }, label);
const utcText = (time) => timeText(Date.parse(time) * 1000).replace(/:00$/, "");

/** Replaces a node's children, and keeps the focus on the control that looks the same. */
function redraw(node, ...children) {
  const was = node.contains(document.activeElement) ? document.activeElement : null;
  node.replaceChildren(...children.filter((child) => child !== null));
  const isSame = (one) => (was.href ? one.href === was.href : one.textContent === was.textContent);
  if (was) ([...node.querySelectorAll(was.tagName)].find(isSame) ?? node.querySelector("button, a"))?.focus({ preventScroll: true });
}
