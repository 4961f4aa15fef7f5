// The library: search as you type, and filters. Both are kept in the address, so Back returns to the same list.

import { latest } from "../api.js";
import { fill, h } from "../dom.js";
import { labels } from "../preview.js";
import { ago, counted, kindName } from "../format.js";
import { announce, button, debounced, empty, facts, heading, input, into, prose, select, withWords } from "../parts.js";
import { agentName, site } from "../site.js";

const STATES = [
  ["", "Live"],
  ["pinned", "Pinned"],
  ["faded", "Stale or archived"],
  ["expired", "Expired"],
  ["retired", "Retired"],
  ["superseded", "Superseded"],
  ["any", "Any"],
];
const SUBSETS = [
  ["", "Anything"],
  ["recaps", "Recaps of conversations"],
  ["files", "For certain files"],
  ["deny", "Blocks commands or edits"],
  ["left-out", "Does not fit at the start"],
];
const LEFT_OUT =
  "Agents get these rules only when they are relevant. To make room, shorten or retire some, or limit them to files. " +
  "A pinned rule comes first.";

export async function library(box, { query, kept }) {
  const get = latest();
  const results = h("div.results");
  const search = h("input", {
    type: "search",
    name: "q",
    value: query.get("q"),
    maxlength: 1000,
    autocomplete: "off",
    "aria-label": "Search",
    placeholder: "Search memories",
  });
  const form = h("form.filters", { role: "search" }, search, h("div.fields", filters(query)));
  const asked = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

  function refresh() {
    if (!box.isConnected) return undefined;
    const wanted = asked();
    history.replaceState(history.state, "", `#/library?${new URLSearchParams(wanted)}`);
    return into(results, async () => found(await load(wanted), wanted));
  }

  /** The first page, and as many more as the reader had opened. */
  async function load(wanted) {
    const answer = await get("library", wanted);
    while (answer.items.length < Math.min(kept.rows ?? 0, answer.count)) {
      const { items } = await get("library", { ...wanted, offset: answer.items.length });
      if (!items.length) break;
      answer.items.push(...items);
    }
    return answer;
  }

  function found(answer, wanted) {
    const total = answer.exact ? counted(answer.count, "memory", "memories") : `More than ${answer.count} memories`;
    announce(total);
    const row = (memory) => memoryRow(memory, wanted.q, answer.words);
    const others = (title, rows) => rows.length > 0 && [h("h2.tally", title), h("ul.card.memories", rows.map(row))];
    const removed = counted(
      answer.removed,
      "retired or superseded memory matches",
      "retired or superseded memories match",
    );
    const anyState = `#/library?${new URLSearchParams({ ...wanted, state: "any" })}`;
    return [
      wanted.only === "left-out" && h("p.hint", LEFT_OUT),
      answer.removed > 0 && h("p.hint", h("a", { href: anyState }, removed)),
      answer.count
        ? [h("h2.tally", total), list(answer, wanted, row)]
        : nothing(wanted, answer.related.length + answer.partial.length > 0),
      others("Nearest others", answer.related),
      others("Inside longer words", answer.partial),
      answer.limitation && h("p.hint", prose(answer.limitation)),
    ];
  }

  function list(answer, wanted, row) {
    const rows = h("ul.card.memories", answer.items.map(row));
    const foot = h("div.more");
    const offer = () => rows.children.length < answer.count && button("Show more", () => into(foot, more));
    async function more() {
      const next = (await get("library", { ...wanted, offset: rows.children.length })).items.map(row);
      rows.append(...next);
      kept.rows = rows.children.length;
      next[0]?.querySelector("a").focus();
      return next.length > 0 && offer();
    }
    return [rows, fill(foot, offer())];
  }

  function step(by) {
    const links = [...results.querySelectorAll("li a")];
    (links[links.indexOf(document.activeElement) + by] ?? (by < 0 ? search : undefined))?.focus();
  }

  form.addEventListener("input", () => delete kept.rows);
  form.addEventListener("input", debounced(refresh, 90));
  form.addEventListener("submit", (event) => event.preventDefault());
  box.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1, Enter: event.target === search ? 1 : 0 }[event.key];
    if (!by || event.target.matches("select, [type=date]")) return;
    event.preventDefault();
    step(by);
  });
  fill(box, heading("Library"), form, results);
  search.focus({ preventScroll: true });
  search.setSelectionRange(search.value.length, search.value.length);
  await refresh();
  return { keys: (key) => ({ "/": () => search.focus(), j: () => step(1), k: () => step(-1) })[key] };
}

function filters(query) {
  const one = (label, name, options) => select(label, name, options, query.get(name) ?? "");
  return [
    one("Project", "project", [
      ["", "Any"],
      ["global", "Every project (global)"],
      ...site.projects.map(({ id, name }) => [id, name]),
    ]),
    one("Agent", "agent", [["", "Any"], ...site.writers.map((name) => [name, agentName(name)])]),
    one("Kind", "kind", [["", "Any"], ...site.kinds.map((kind) => [kind, kindName(kind)])]),
    one("Trust", "trust", [
      ["", "Any"],
      ["approved", "Approved"],
      ["unapproved", "Unapproved"],
    ]),
    one("State", "state", STATES),
    one("Only", "only", SUBSETS),
    input("From", "since", { type: "date", value: query.get("since") }),
    input("To", "until", { type: "date", value: query.get("until") }),
  ];
}

/** The link carries the search, so that the page of a long text can show the matching part. */
function memoryRow(memory, q, words) {
  const href = `#/memory/${memory.id}${q ? `?${new URLSearchParams({ q })}` : ""}`;
  const patterns = (label, all) => all?.length > 0 && [label, " ", all.map((each) => h("span.token", each))];
  const strength = h("meter", {
    max: 2,
    value: memory.strength,
    "aria-label": "Strength",
    title: `Strength ${memory.strength.toFixed(2)}`,
  });
  return h(
    "li",
    h("div.first", h("a.title", { href }, memory.title), h("span.labels", labels(memory), strength)),
    memory.gist && h("p.gist", withWords(memory.gist, words)),
    facts(
      h("span.slug", memory.slug),
      kindName(memory.kind),
      memory.project ?? "every project",
      agentName(memory.agent) || memory.origin,
      ago(memory.updated_at),
      patterns("for", memory.files),
      patterns("blocks", memory.deny),
      patterns("blocks edits to", memory.deny_edit),
    ),
  );
}

function nothing(wanted, related) {
  if (related) return h("h2.tally", "No memory holds all of these words");
  if (Object.keys(wanted).length) {
    return empty(
      "Nothing matches",
      "Try fewer words, or set the state to Any.",
      h("a", { href: "#/library" }, "Clear the search and filters"),
    );
  }
  return empty(
    "No memories yet",
    "`skillmem init` connects your agents, which then save what they learn. " +
      "`skillmem import PATH` brings in notes you have, and `skillmem backfill` mines past conversations.",
  );
}
