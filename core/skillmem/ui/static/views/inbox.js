// The inbox. It changes only after the reader has acted, so a text is never swapped under a finger on its way to a key.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { announce, button, empty, heading, toast } from "../parts.js";
import { refreshSite, showWaiting, site } from "../site.js";
import { bulkAction, choices, preview, fingerprint, summary, title, together } from "./items.js";

const TABS = { waiting: "Waiting", week: "This week", unapproved: "All unapproved" };

export async function inbox(box, { query, kept }) {
  const tab = Object.hasOwn(TABS, query.get("tab")) ? query.get("tab") : "waiting";
  const view = new Inbox(box, tab, kept.inbox);
  kept.inbox = view;
  await view.load();
  return { keys: (key) => view.key(key), tick: () => view.tick() };
}

class Inbox {
  busy = false;

  /** *earlier* is the inbox as the reader left it. */
  constructor(box, tab, earlier) {
    this.tab = tab;
    /** Where each page up to this one starts. A page of very long texts is shorter than the others. */
    this.starts = earlier?.starts ?? [0];
    this.index = earlier?.index ?? 0;
    this.items = earlier?.items ?? [];
    /** The selected items of every page, as they were shown, by their keys. */
    this.selected = earlier?.selected ?? new Map();
    this.listScroll = earlier?.listScroll ?? 0;
    this.tabs = h("nav.tabs", { "aria-label": "Lists" });
    this.news = h("div.news", { role: "status" });
    this.notice = h("div.notice");
    this.body = h("div");
    fill(box, heading("Inbox", this.tabs, this.notice, this.news), this.body);
  }

  get offset() {
    return this.starts.at(-1);
  }

  get current() {
    return this.items[this.index];
  }

  get chosen() {
    return [...this.selected.values()];
  }

  async load() {
    await refreshSite();
    this.journal = site.journal;
    const { items, counts } = await get("inbox", { tab: this.tab, offset: this.offset });
    if (!items.length && this.offset) {
      this.starts.pop();
      return this.load();
    }
    const still = items.findIndex((item) => item.key === this.current?.key);
    this.index = still >= 0 ? still : Math.max(0, Math.min(this.index, items.length - 1));
    Object.assign(this, { items, counts });
    showWaiting(counts.waiting);
    this.deselectChanged();
    this.draw();
    this.showLeftOut().catch(() => {}); // whatever the reader does next reports a server that has gone
  }

  deselectChanged() {
    const changed = this.items.filter((item) => fingerprint(this.selected.get(item.key) ?? item) !== fingerprint(item));
    for (const item of changed) this.selected.delete(item.key);
    if (changed.length) toast(`No longer selected, because it changed: ${changed.map(title).join(", ")}`);
  }

  async showLeftOut() {
    const { length } = (await get("rules/left-out")).ids;
    const link = h("a", { href: "#/library?only=left-out" }, counted(length, "rule does", "rules do"), " not fit");
    fill(this.notice, length > 0 && [link, " at the start of a conversation"]);
  }

  async tick() {
    if (this.busy || this.journal === site.journal) return;
    if (!this.items.length) await this.load();
    else if (!this.news.firstChild)
      fill(
        this.news,
        button("Memory has changed: reload", () => this.act(() => [])),
      );
  }

  /** Do one thing at a time, and load the inbox again if *run* sent a decision. */
  async act(run) {
    if (this.busy) return;
    this.busy = true;
    this.body.ariaBusy = "true";
    try {
      if (await run()) {
        await this.load();
        this.focus();
      }
    } catch (error) {
      toast(error.message, { failed: true });
    }
    this.busy = false;
    this.body.ariaBusy = null;
  }

  key(key) {
    if (key === "w") return () => (location.hash = "#/inbox?tab=week");
    if (!this.current) return undefined;
    const moves = { j: () => this.move(this.index + 1), k: () => this.move(this.index - 1) };
    if (!site.writable) return moves[key];
    const selecting = { x: () => this.select([this.current]), "*": () => this.select(this.items) };
    const choice = this.choices().find((each) => each.key === key);
    return moves[key] ?? selecting[key] ?? (choice && (() => this.act(choice.run)));
  }

  choices() {
    const { chosen } = this;
    if (!chosen.length) return choices(this.current);
    const bulk = (label, key, tone, verdict) => {
      const count = chosen.filter((item) => bulkAction(item, verdict, chosen)).length;
      const run = async () => {
        const results = await together(chosen, verdict);
        if (results) this.selected.clear();
        return results;
      };
      return count ? [{ label: `${label} ${count} selected`, key, tone, run }] : [];
    };
    const deselect = () => {
      this.select(chosen);
      this.focus();
    };
    const clear = { label: "Clear selection", key: "Escape", run: deselect };
    return [...bulk("Approve", "a", "primary", "approve"), ...bulk("Reject", "r", "danger", "reject"), clear];
  }

  move(index) {
    if (this.busy || !this.items[index]) return;
    this.index = index;
    this.drawCurrent();
    this.focus();
  }

  focus() {
    const target = this.current
      ? this.rows[this.index].querySelector("button")
      : this.body.parentNode.querySelector("h1");
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest" });
    scrollTo(0, 0);
  }

  /** Select *items*, or if they all are, none of them. */
  select(items) {
    const all = items.every((item) => this.selected.has(item.key));
    for (const item of items) {
      if (all) this.selected.delete(item.key);
      else this.selected.set(item.key, item);
    }
    this.drawChoices();
    announce(`${this.chosen.length} selected`);
  }

  turn(forward) {
    this.act(() => {
      if (forward) this.starts.push(this.offset + this.items.length);
      else this.starts.pop();
      this.index = this.listScroll = 0;
      return true;
    });
  }

  draw() {
    const tabLink = ([name, label]) => {
      const link = { href: `#/inbox?tab=${name}`, "aria-current": name === this.tab && "true" };
      return h("a", link, label, " ", h("span.muted", this.counts[name]?.toLocaleString()));
    };
    fill(this.tabs, Object.entries(TABS).map(tabLink));
    fill(this.news);
    if (!this.items.length) return fill(this.body, this.nothing());
    this.rows = this.items.map((item, index) => this.row(item, index));
    this.all = h("input", { type: "checkbox", onchange: () => this.select(this.items) });
    this.bar = h("div.actions");
    this.detail = h("section.card.detail", { "aria-label": "The current item" });
    const rows = h("ul", { onscroll: () => (this.listScroll = rows.scrollTop) }, this.rows);
    const list = h("section.card.queue", { "aria-label": "Items" }, this.listHead(), rows);
    fill(this.body, h("div.inbox", list, this.detail));
    rows.scrollTop = this.listScroll;
    this.drawCurrent();
  }

  listHead() {
    const [last, total] = [this.offset + this.items.length, this.counts[this.tab]];
    const range =
      total > this.items.length ? `${this.offset + 1}–${last} of ${total.toLocaleString()}` : counted(total, "item");
    return h(
      "header",
      site.writable && h("label.check", this.all, "Select all"),
      h("span.muted", range),
      this.offset > 0 && button("Previous", () => this.turn(false), { tone: "quiet" }),
      last < total && button("Next", () => this.turn(true), { tone: "quiet" }),
    );
  }

  row(item, index) {
    const box = {
      type: "checkbox",
      tabindex: -1,
      "aria-label": `Select ${title(item)}`,
      onchange: () => this.select([item]),
    };
    const onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.move(index + step);
    };
    const open = h("button.row", { type: "button", onclick: () => this.move(index), onkeydown }, summary(item));
    return h("li", site.writable && h("input", box), open);
  }

  drawCurrent() {
    const item = this.current;
    // Only the current row is a tab stop, so Tab leads from it straight to its text.
    this.rows.forEach((row, index) => {
      const here = index === this.index;
      row.classList.toggle("current", here);
      row.querySelector("button").ariaCurrent = here ? "true" : null;
      for (const control of row.children) control.tabIndex = here ? 0 : -1;
    });
    const given = item.injected > 0 && h("span.muted", ` · given to agents ${counted(item.injected, "time")}`);
    fill(this.detail, h("header", h("h2", item.wording, given), this.bar), preview(item));
    this.drawChoices();
  }

  drawChoices() {
    if (!site.writable) return;
    const ticks = this.items.map((item) => this.selected.has(item.key));
    this.rows.forEach((row, index) => (row.querySelector("input").checked = ticks[index]));
    this.all.checked = ticks.every(Boolean);
    this.all.indeterminate = ticks.some(Boolean) && !this.all.checked;
    fill(
      this.bar,
      this.choices().map(({ label, run, ...style }) => button(label, () => this.act(run), style)),
    );
  }

  nothing() {
    const others = this.counts.unapproved;
    if (this.tab === "unapproved") return empty("Nothing is unapproved", "What agents save will be listed here.");
    if (this.tab === "week") return empty("Nothing this week", "Agents saved nothing that you have not approved.");
    const advice =
      "Rules that agents save, changes they propose and writes that the firewall holds arrive here. " +
      'To add a rule of your own, use Add a rule, or run `skillmem remember "Run the tests before each commit"`.';
    const link = h(
      "a",
      { href: "#/inbox?tab=unapproved" },
      `Go through ${counted(others, "unapproved memory", "unapproved memories")}`,
    );
    return empty("Nothing waits for you", advice, others > 0 && h("p", link));
  }
}
