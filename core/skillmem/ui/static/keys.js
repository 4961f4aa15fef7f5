// Single-key shortcuts. They can be turned off, since they get in the way of speech input.

import { ask } from "./dialog.js";
import { h } from "./dom.js";

const OFF = "keys-off";
const VIEWS = { i: "inbox", l: "library", a: "activity", h: "health" };
/** A key that is held down may move, and never decides. */
const REPEATING = new Set(["j", "k"]);
const HELP = {
  Anywhere: [
    ["g i", "Inbox"],
    ["g l", "Library"],
    ["g a", "Activity"],
    ["g h", "Health"],
    ["/", "Search the library"],
    ["j k", "Next and previous in a list"],
  ],
  Inbox: [
    ["a", "Approve, or accept a change"],
    ["e", "Edit"],
    ["r", "Reject, or drop a held write"],
    ["s", "Release a held write, unapproved"],
    ["1 2 m b", "Of two: keep one, merge, keep both"],
    ["x *", "Select this one, or all; then a or r"],
  ],
};

let handler = () => undefined;
let going = false;

/** *lookup* gives the view's action for a key, if it has one. */
export function useKeys(lookup) {
  handler = lookup;
}

export function showHelp() {
  const toggle = ({ target }) => (target.checked ? localStorage.removeItem(OFF) : localStorage.setItem(OFF, "1"));
  const row = ([keys, text]) => [
    h(
      "dt",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
    h("dd", text),
  ];
  const groups = Object.entries(HELP).map(([name, rows]) => [h("h3", name), h("dl.keys", rows.map(row))]);
  const box = h("input", { type: "checkbox", checked: !localStorage.getItem(OFF), onchange: toggle });
  ask({ title: "Keys", body: [groups, h("label.check", box, "Use these keys")], cancel: "Close" });
}

function action(key) {
  const wasGoing = going;
  going = key === "g";
  if (wasGoing) return VIEWS[key] && (() => (location.hash = `#/${VIEWS[key]}`));
  if (key === "?") return showHelp;
  return handler(key) ?? (key === "/" ? () => (location.hash = "#/library") : undefined);
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest?.("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  if (document.querySelector("dialog[open]") || localStorage.getItem(OFF)) return;
  const act = event.repeat && !REPEATING.has(event.key) ? undefined : action(event.key);
  if (act) {
    event.preventDefault();
    act();
  }
});
