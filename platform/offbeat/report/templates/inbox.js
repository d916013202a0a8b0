// Chooses the inbox's page by its address, and keeps it up to date.
const REFRESH_MILLISECONDS = 15_000;
const list = new ListPage();
let page = null, left = null;

async function route(moveFocus) {
  const address = new URLSearchParams(location.hash.slice(1));
  page?.close?.();
  const shown = (page = address.get("incident") ? new IncidentPage(readJson("style"), address.get("incident"), address.get("event"))
    : address.has("feedback") ? new FeedbackPage() : list);
  byId("view").replaceChildren(shown.node);
  if (moveFocus) (shown === list && left?.isConnected ? left : shown.node.querySelector("h2")).focus();
  if (moveFocus && shown !== list) scrollTo(0, 0);
  await shown.refresh();
}

list.node.addEventListener("click", (click) => { left = click.target.closest("a") ?? left; });
addEventListener("hashchange", reporting(() => route(true)));
addEventListener("keydown", (key) => { if (key.key === "Escape" && page !== list && !key.target.matches("input, select")) location.hash = ""; });
byId("key").onsubmit = reporting(async ({ target: form }) => {
  sessionStorage.setItem(KEY_ITEM, form.key.value);
  form.reset();
  form.hidden = true;
  await route(true);
});
const refresh = reporting(() => page.refresh());
const refreshIfSeen = () => { if (!document.hidden && byId("key").hidden && !(page instanceof FeedbackPage)) refresh(); };
setInterval(refreshIfSeen, REFRESH_MILLISECONDS);
document.addEventListener("visibilitychange", refreshIfSeen);
reporting(() => route(false))();
