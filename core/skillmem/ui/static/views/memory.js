// One memory: its text, its strength over time, its trail and its history.

import { get } from "../api.js";
import { approve, decide, decision } from "../decide.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { edit } from "../editor.js";
import { addresses, difference, isYours, labels, marked, memoryPreview, plain } from "../preview.js";
import { MOMENTS, ago, counted, day, kindName, moment } from "../format.js";
import { badge, button, card, facts, heading, memoryLink, select, toast, withWords } from "../parts.js";
import { linePlot } from "../plot.js";
import { agentName, refreshSite, refreshWaiting, scopeOptions, site } from "../site.js";

const SIGNS = {
  fixed: ["good", "A failed command passed"],
  confirmed: ["good", "You confirmed it"],
  kept: ["good", "You approved or kept it"],
  praised: ["plain", "An agent said that it helped"],
  used: ["plain", "An agent asked for it"],
  shelved: ["plain", "It came from an archive"],
  failed: ["bad", "The command failed again"],
  faulted: ["bad", "You reported a failure"],
  blamed: ["bad", "An agent reported a failure"],
};
const DECISIONS = {
  approved: ["good", "Approved"],
  withdrawn: ["plain", "Approval ended"],
  suspended: ["warn", "Moved to quarantine"],
  retired: ["warn", "Retired"],
  superseded: ["warn", "Superseded"],
};
const RENEWALS = [
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
  ["", "Never"],
];
const ACTORS = { owner: "you", agent: "an agent" };
const actor = (origin) => ACTORS[origin] ?? origin;

export async function memory(box, { id, query }) {
  let choices = [];
  let busy = false;

  async function act(run) {
    if (busy) return;
    busy = true;
    try {
      if (await run()) {
        await load();
        box.querySelector("h1").focus();
        refreshSite()
          .then(refreshWaiting)
          .catch(() => {}); // the next tick counts again
      }
    } catch (error) {
      toast(error.message, { failed: true });
    }
    busy = false;
  }

  async function load() {
    const [page, leftOut] = await Promise.all([get("memory", { id, q: query.get("q") ?? "" }), get("rules/left-out")]);
    const shown = page.memory;
    choices = site.writable ? choicesFor(shown) : [];
    fill(
      box,
      heading(
        marked(shown.title),
        h(
          "div.actions",
          choices.map(({ label, run, ...style }) => button(label, () => act(run), style)),
        ),
      ),
      h(
        "p.labels",
        h("span.slug", shown.slug),
        badge(kindName(shown.kind)),
        labels(shown),
        leftOut.ids.includes(shown.id) && badge("does not fit at the start", "warn"),
        page.successor && h("span", "by ", memoryLink(page.successor)),
        shown.notes.includes("change pending") && h("a", { href: "#/inbox" }, "Review the change"),
      ),
      h(
        "div.columns",
        h(
          "div.stack",
          page.match && card("The matching part", matchingPart(page.match)),
          card("Text", memoryPreview(shown, { titled: false })),
          card("History", versions(page)),
        ),
        h("div.stack", card("Strength", strength(page)), card("Trail", trail(page))),
      ),
    );
  }

  await load();
  return {
    keys(key) {
      const choice = choices.find((each) => each.key === key);
      return choice && (() => act(choice.run));
    },
  };
}

function choicesFor(shown) {
  const choice = (label, action, style) => ({
    label,
    ...style,
    run: () => decide([decision(action, { memory: shown })]),
  });
  if (shown.state !== "live") return [choice("Bring back", "restore")];
  return [
    shown.approved
      ? choice("Withdraw approval", "untrust")
      : { label: "Approve", tone: "primary", key: "a", run: () => approve({ memory: shown }, memoryPreview(shown)) },
    { label: "Edit", key: "e", run: () => edit({ memory: shown }) },
    shown.expires_at !== null && { label: "Renew", run: () => renew(shown) },
    { label: "Move", run: () => move(shown) },
    !shown.injectable && choice("Put back in recall", "unarchive"),
    shown.pinned ? choice("Unpin", "unpin") : choice("Pin", "pin"),
    choice("Retire", "retire", { tone: "danger" }),
  ].filter(Boolean);
}

const matchingPart = ({ text, words }) =>
  h(
    "div.text",
    text.map((run) => (run.hidden ? marked([run]) : withWords(run.text, words))),
  );

/** Ask for the one *field* that *action* needs. */
async function change(shown, action, confirm, field) {
  const body = [field, shown.approved && h("p.hint", "It is approved, and stays approved with this change.")];
  const answer = await ask({ title: `${confirm} “${plain(shown.title)}”?`, body, confirm, submit: (fields) => fields });
  return answer && decide([decision(action, { memory: shown }, answer)]);
}

const renew = (shown) => change(shown, "renew", "Renew", select("Expires", "days", RENEWALS));

function move(shown) {
  const elsewhere = scopeOptions().filter(([scope]) => scope !== shown.scope);
  if (!elsewhere.length) return toast("There is no project to move it to. Run `skillmem ui` in the project's folder.");
  return change(shown, "move", "Move", select("Move to", "project", elsewhere));
}

function strength({ memory: shown, strength: { points, evidence, from, until, ceiling } }) {
  const dot = ({ at, sign, strength: value }) => {
    const [tone, meaning] = SIGNS[sign] ?? ["plain", sign];
    return { at, value, tone, text: `${moment(at)}: ${meaning}` };
  };
  const dots = [{ at: until, value: shown.strength, tone: "plain", text: "Now" }, ...evidence.map(dot)];
  const summary = `Strength went from ${points[0][1].toFixed(2)} on ${moment(points[0][0])} to ${shown.strength.toFixed(2)} now.`;
  return [
    h("p.figure", shown.strength.toFixed(2)),
    facts(shown.stage, `helped ${counted(shown.helped, "time")}`, `failed ${counted(shown.failed, "time")}`),
    linePlot(summary, { points, dots, from, until, top: ceiling, ends: [day(new Date(from * 1000)), "now"] }),
  ];
}

function trail({ memory: shown, trail: { steps, indirect, injected, injections } }) {
  const step = (tone, title, ...body) => h(`li.${tone}`, h("strong", title), body);
  const past = ({ at, event, version, by, provenance: source }) => {
    if (!source) return step(DECISIONS[event][0], [DECISIONS[event][1], by && ` by ${actor(by)}`], facts(ago(at)));
    if (by) return step("plain", `Changed by ${actor(by)}`, facts(ago(at), "the text keeps its origin"));
    const unnamed = source.origin === "owner" ? "elsewhere" : `(${source.origin})`;
    const writer = isYours(source) ? "by you" : source.agent ? `by ${agentName(source.agent)}` : unnamed;
    const talk = source.conversation && ["conversation ", h("code", source.conversation)];
    return [
      source.exposure?.length > 0 && step("warn", "Read from outside", addresses(source.exposure)),
      step("plain", `${version > 1 ? "Changed" : "Written"} ${writer}`, facts(ago(at), source.source, talk)),
    ];
  };
  const given = (each) =>
    h("li", facts(agentName(each.agent), MOMENTS[each.moment], each.project, ago(each.at), !each.approved && "framed"));
  const list = h("ul.given", { tabindex: 0, "aria-label": "Injections" }, injections.map(given));
  const behind = indirect.map(({ address, through }) => `${address} (through ${through})`);
  return h(
    "ol.trail",
    behind.length > 0 && step("warn", "Behind the memories that its writer was given", addresses(behind)),
    steps.map(past),
    !shown.approved &&
      shown.state === "live" &&
      step("warn", "Not approved", h("p.hint", "Agents get it inside the frame, as data.")),
    injected
      ? step("plain", `Given to agents ${counted(injected, "time")}`, list)
      : step("plain", "Not given to any agent lately"),
  );
}

function versions({ memory: shown, history }) {
  const writer = (source) => (isYours(source) ? "you" : agentName(source.agent) || source.origin);
  const entry = ({ version, at, by, reason, provenance, difference: lines }) =>
    h(
      "li",
      facts(h("strong", `Version ${version}`), by ? actor(by) : writer(provenance), ago(at)),
      reason && h("p.hint.reason", reason),
      difference(lines),
    );
  const first = h(
    "li",
    facts(h("strong", history.length ? "First written" : "The only version"), ago(shown.created_at)),
  );
  return h("ol.versions", history.map(entry), first);
}
