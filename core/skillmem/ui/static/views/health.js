// What doctor finds, and the audit log.

import { get, latest } from "../api.js";
import { fill, h } from "../dom.js";
import { ago, moment } from "../format.js";
import { badge, button, card, debounced, empty, heading, into, loading, memoryLink, prose, table } from "../parts.js";
import { agentName } from "../site.js";

const LEVELS = { ok: "good", warning: "warn", broken: "bad" };
const EVENTS = { approved: "good", released: "warn", proposed: "info", held: "bad", suspended: "bad", gap: "bad" };
const PAGE = 50;

export async function health(box, { kept }) {
  const [checks, log] = [kept.checks ?? h("div.stack"), h("div", loading())];
  const search = h("input", {
    type: "search",
    value: kept.q,
    maxlength: 1000,
    "aria-label": "Search the log",
    placeholder: "A slug, a hash, or words of a text",
  });
  const getLog = latest();

  const examine = () =>
    into(fill(checks, card("Doctor", loading("Checking everything…"))), async () => findings(await get("doctor")));
  const showLog = (limit) =>
    into(log, async () => {
      const wanted = { q: search.value, limit };
      Object.assign(kept, wanted);
      const { items, more } = await getLog("log", wanted);
      return [
        entries(items, search.value),
        more &&
          h(
            "div.more",
            button("Show more", () => showLog(limit * 2)),
          ),
      ];
    });

  search.addEventListener("input", () => (kept.q = search.value));
  search.addEventListener(
    "input",
    debounced(() => showLog(PAGE), 400),
  );
  fill(
    box,
    heading("Health", button("Check again", examine)),
    checks,
    h("section.card", h("header", h("h2", "Audit log"), search), log),
  );
  if (!kept.checks) examine();
  kept.checks = checks;
  await showLog(kept.limit ?? PAGE);
}

function findings({ checks, agents }) {
  const broken = checks.some((check) => check.level === "broken") || agents.some((agent) => agent.broken);
  const advice = (lines, fix) => [lines.map((line) => h("p", prose(line))), fix && h("p.hint", prose(fix))];
  const answer = (value) =>
    value === null ? h("span.answer.none.muted", "–") : h("span.answer", value ? "yes" : "no");
  const check = ({ name, level, detail, fix }) => [name, badge(level, LEVELS[level]), advice([detail], fix)];
  const agent = (each) => [
    [each.title, " ", each.broken && badge("broken", "bad")],
    ...[each.found, each.wired, each.approved].map(answer),
    each.last_recall ? h("span.answer", ago(each.last_recall)) : answer(null),
    advice(each.remarks, each.fix),
  ];
  return [
    h(
      "section.card",
      h("header", h("h2", "Doctor"), broken ? badge("Something is broken", "bad") : badge("Nothing is broken", "good")),
      table("Checks", ["Check", "Result", "Detail"], checks.map(check)),
    ),
    card(
      "Agents",
      table("Agents", ["Agent", "Found", "Wired", "Hooks approved", "Last recall", "Remarks"], agents.map(agent)),
    ),
  ];
}

function entries(items, searched) {
  if (!items.length && searched)
    return empty("The log has no such entries", "Try other words of the text, or its slug.");
  if (!items.length)
    return empty("The log is empty", 'Each write and decision is recorded here. Start with `skillmem remember "…"`.');
  const row = (each) => [
    each.seq,
    h("time", moment(each.at)),
    badge(each.event, EVENTS[each.event]),
    each.memory ? memoryLink(each.memory) : h("span.slug", each.held),
    agentName(each.agent) || (each.origin === "owner" ? "you" : each.origin),
    h("code", { title: each.digest }, each.digest.slice(0, 12)),
    h("p.muted", each.notes.join(", ")),
  ];
  return table("Audit log", ["#Entry", "When", "Event", "Memory", "By", "Hash", "Details"], items.map(row));
}
