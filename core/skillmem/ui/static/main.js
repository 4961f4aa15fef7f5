// Signing in, and choosing the view that the address names.

import { signIn } from "./api.js";
import { undo } from "./decide.js";
import { fill, h } from "./dom.js";
import { addRule } from "./editor.js";
import { capital } from "./format.js";
import { showHelp, useKeys } from "./keys.js";
import { empty, heading, loading, problem } from "./parts.js";
import { refreshSite, refreshWaiting, site } from "./site.js";
import { offerThemes } from "./theme.js";
import { activity } from "./views/activity.js";
import { health } from "./views/health.js";
import { inbox } from "./views/inbox.js";
import { library } from "./views/library.js";
import { memory } from "./views/memory.js";

/**
 * A view fills its box, and may return `keys`, its shortcuts, and `tick`, to be called now and then.
 * What it puts in `kept` is there again when the reader comes back to it with Back or Forward.
 */
const VIEWS = { inbox, library, memory, activity, health };
const TICK = 5000;

const main = document.querySelector("main");
let shown = {};
/** What each entry of the browser's history keeps, by the id in its state. */
const entries = new Map();
let kept = {};

function keptForEntry() {
  if (!entries.has(history.state)) {
    history.replaceState(crypto.getRandomValues(new Uint32Array(2)).join(), "");
    entries.set(history.state, {});
  }
  return entries.get(history.state);
}

async function route() {
  const box = h("div.view", loading());
  shown = {};
  if (!main.querySelector(".view > .loading")) kept.scroll = scrollY;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(main, box);
  try {
    await signIn();
    const [path, query] = location.hash.slice(2).split("?");
    const [asked, id] = path.split("/");
    const name = Object.hasOwn(VIEWS, asked) ? asked : "inbox";
    kept = keptForEntry();
    showPlace(name);
    await refreshSite().catch((error) => {
      if (name !== "health" || error.status !== 503) throw error; // a store that will not open is what doctor is for
    });
    const view = await VIEWS[name](box, { id, query: new URLSearchParams(query), kept });
    if (!box.isConnected) return;
    shown = view ?? {};
    scrollTo(0, kept.scroll ?? 0);
    if (!box.contains(document.activeElement)) box.querySelector("h1").focus({ preventScroll: true });
    refreshWaiting().catch(() => {});
  } catch (error) {
    fill(box, error.status === 401 ? signedOut() : [heading("This cannot be shown"), problem(error)]);
  }
}

function showPlace(name) {
  document.title = `${capital(name)} · skillmem`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name === "memory" ? "library" : name}` ? "page" : null;
  }
}

function signedOut() {
  const advice =
    "Each address works once. Press Enter where `skillmem ui` runs, or start it again, and open the new one.";
  return [heading("Not signed in"), empty("Open the address that skillmem printed", advice)];
}

async function tick() {
  if (!document.hidden) {
    // Whatever the reader does next reports a server that has gone.
    await refreshSite()
      .then(() => shown.tick?.())
      .then(refreshWaiting)
      .catch(() => {});
  }
  setTimeout(tick, TICK);
}

async function add() {
  if (await addRule()) await route();
}

history.scrollRestoration = "manual"; // a view has no height until its data has come
offerThemes(document.getElementById("theme"));
useKeys((key) => shown.keys?.(key) ?? (site.writable ? { n: add, u: undo }[key] : undefined));
document.getElementById("add").addEventListener("click", add);
addEventListener("undone", route);
document.getElementById("help").addEventListener("click", showHelp);
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", route);
route().then(() => setTimeout(tick, TICK));
