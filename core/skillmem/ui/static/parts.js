// Small pieces that several views use.

import { fill, h } from "./dom.js";

/** Our own sentences, with `commands` set as code. */
export const prose = (text) => text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece));

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const trustBadge = (approved) => (approved ? badge("approved", "good") : badge("unapproved", "warn"));
export const memoryLink = ({ id, slug }) => h("a.slug", { href: `#/memory/${id}` }, slug);
export const titleLink = ({ id, title }) => h("a", { href: `#/memory/${id}` }, title);
export const empty = (title, advice, ...more) => h("div.empty", h("p.lead", title), h("p", prose(advice)), more);
export const problem = (error) => h("p.problem", { role: "alert" }, prose(error.message));
export const loading = (text = "Loading…") => h("p.loading", text);
export const card = (title, ...children) => h("section.card", h("h2", title), children);
export const heading = (title, ...tools) => h("div.heading", h("h1", { tabindex: -1 }, title), tools);
/** A line of short facts, with dots between them. */
export const facts = (...items) =>
  h(
    "p.meta",
    items.filter(Boolean).map((item) => [h("span", item), " "]),
  );

export function button(label, act, { tone = "plain", key } = {}) {
  // The second half of a double click would land on the next item's button.
  const onclick = (event) => event.detail < 2 && act();
  const hint = key && h("kbd", { "aria-hidden": "true" }, key.replace("Escape", "Esc"));
  return h(`button.${tone}`, { type: "button", onclick, "aria-keyshortcuts": key }, label, hint);
}

/** *options* are pairs of a value and its label. */
export function select(label, name, options, chosen) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const id = `choice-${name}`;
  return h("div.field", h("label", { for: id }, label), h("select", { id, name }, items));
}

export const input = (label, name, attributes) => h("label.field", label, h("input", { name, ...attributes }));
export const checkbox = (label, name, checked) =>
  h("label.check", h("input", { type: "checkbox", name, checked }), label);

/** A column whose name starts with # holds numbers. A table may have to scroll, so it can take the focus. */
export function table(caption, columns, rows) {
  const align = (index) => (columns[index].startsWith("#") ? ".number" : "");
  const names = columns.map((name) => name.replace("#", ""));
  const head = h(
    "tr",
    names.map((name, index) => h(`th${align(index)}`, { scope: "col" }, name)),
  );
  const cell = (content, index) => h(`td${align(index)}`, { "data-column": names[index] }, content);
  const body = rows.map((cells) => h("tr", cells.map(cell)));
  const grid = h("table", h("caption.unseen", caption), h("thead", head), h("tbody", body));
  return h("div.scrolls", { tabindex: 0, role: "group", "aria-label": caption }, grid);
}

/** Fill *box* with what *load* resolves to, or with why it failed. */
export async function into(box, load) {
  box.setAttribute("aria-busy", "true");
  try {
    fill(box, await load());
  } catch (error) {
    fill(box, problem(error));
  }
  box.removeAttribute("aria-busy");
}

/** Call *act* once the typing pauses. */
export function debounced(act, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds);
  };
}

const TOAST_MILLISECONDS = { short: 4000, long: 15_000 };
let fading;

/** *action* is a button to show beside the text. */
export function toast(text, { failed = false, action } = {}) {
  const box = document.getElementById("toast");
  fill(box, h(failed ? "p.failed" : "p", h("span", prose(text)), action));
  clearTimeout(fading);
  fading = setTimeout(() => fill(box), TOAST_MILLISECONDS[failed || action || text.length > 100 ? "long" : "short"]);
}

/** *text* with each of *words* marked. */
export function withWords(text, words) {
  if (!words.length) return text;
  const pattern = words.map((word) => word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|");
  return text.split(new RegExp(`(${pattern})`, "i")).map((piece, index) => (index % 2 ? h("b", piece) : piece));
}

/** For a screen reader alone. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
