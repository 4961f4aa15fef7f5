// Single-key shortcuts. They can be turned off, since they get in the way of speech input.

import { ask } from "./dialog.js";
import { h } from "./dom.js";

const OFF = "keys-off";
const VIEWS = { i: "inbox", l: "library", a: "activity", h: "health" };
const GO_MILLISECONDS = 1500;
/** A key that is held down may move, and never decides. */
const REPEATING = new Set(["j", "k"]);
const HELP = {
  Anywhere: [
    ["g i", "Inbox"],
    ["g l", "Library"],
    ["g a", "Activity"],
    ["g h", "Health"],
    ["/", "Search the library"],
    ["n", "Add a rule"],
    ["u", "Undo the last Reject, Retire or Drop"],
    ["j k", "Next and previous in a list"],
  ],
  Inbox: [
    ["a", "Approve, or accept a change"],
    ["e", "Edit"],
    ["r", "Reject, or drop a held write"],
    ["s", "Save a held write, unapproved"],
    ["A", "Save a held write and approve it"],
    ["h", "Allow a host that it names"],
    ["w", "What agents saved this week"],
    ["1 2 m b", "Of two: keep one, merge, keep both"],
    ["x *", "Select this one, or all; then a or r"],
  ],
};

let handler = () => undefined;
/** Until when a key names a view, after `g`. */
let goingUntil = 0;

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
  const going = Date.now() < goingUntil;
  goingUntil = key === "g" ? Date.now() + GO_MILLISECONDS : 0;
  if (going) return VIEWS[key] && (() => (location.hash = `#/${VIEWS[key]}`));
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
