// One item of the inbox: what it is called, how it is shown, and what can be decided about it.

import { decide, decision } from "../decide.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { edit } from "../editor.js";
import { asks, heldExhibit, memoryExhibit, plain, proposalExhibit } from "../exhibit.js";
import { capital, counted, kindName } from "../format.js";
import { badge, facts } from "../parts.js";
import { agentName } from "../site.js";

const REASONS = { conflict: "Conflict", duplicate: "Look-alike", quarantine: "Held", helped: "Helped" };
const TONES = { conflict: "warn", quarantine: "bad", proposal: "info", helped: "good" };

const subject = (item) => item.memory ?? item.held.content;
export const title = (item) => (subject(item) ? plain(subject(item).title) : "A call that the gateway held");
/** Changes whenever any text that the item shows does. */
export const fingerprint = (item) =>
  [item.memory, item.other, item.proposal, item.held].map((part) => part?.digest).join();

export function summary(item) {
  const source = (item.proposal ?? item.memory ?? item.held).provenance;
  const label = item.proposal ? asks(item.proposal) : (REASONS[item.reason] ?? capital(kindName(item.memory.kind)));
  const flagged = !item.held && (item.proposal?.content ?? item.memory).findings.length > 0;
  return [
    h("span.title", title(item)),
    facts(
      [badge(label, TONES[item.reason]), flagged && badge("flagged", "bad")],
      subject(item) && (subject(item).project ?? "every project"),
      source && (agentName(source.agent) || source.origin),
    ),
  ];
}

export function exhibit(item) {
  if (item.held) return heldExhibit(item.held);
  if (item.proposal) return proposalExhibit(item.proposal, item.memory);
  if (!item.other) return memoryExhibit(item.memory);
  const side = (label, memory) => h("div", h("p.eyebrow", label), memoryExhibit(memory));
  return h("div.pair", side("1 · newer", item.memory), side("2 · older", item.other));
}

/** The buttons of *item*: `{label, key, tone, run}`. `run` resolves to the results, if a decision was sent. */
export function choices(item) {
  const { memory, other, proposal, held } = item;
  const choice = (label, key, tone, action, subjects = item) => ({
    label,
    key,
    tone,
    run: () => decide([decision(action, subjects)]),
  });
  const editing = { label: "Edit", key: "e", run: () => edit(item) };
  if (held) {
    const drop = { label: "Drop", key: "r", tone: "danger", run: () => together([item], "reject") };
    if (held.content) return [choice("Release, unapproved", "s", "plain", "release"), drop];
    return held.server ? [{ label: "Release to its server", key: "s", run: () => sendOn(held) }, drop] : [drop];
  }
  if (proposal) {
    const accept = choice(proposal.content ? "Accept and approve" : "Accept", "a", "primary", "accept");
    return [accept, ...(proposal.change === "edit" ? [editing] : []), choice("Reject", "r", "danger", "decline")];
  }
  if (!other) return [choice("Approve", "a", "primary", "approve"), editing, choice("Reject", "r", "danger", "reject")];
  const reversed = { memory: other, other: memory };
  return [
    choice("Keep the newer", "1", "plain", "prefer"),
    choice("Keep the older", "2", "plain", "prefer", reversed),
    choice("Merge", "m", "plain", "merge", reversed),
    choice("Keep both", "b", "plain", "keep-both"),
  ];
}

async function sendOn(held) {
  const body = [
    h("p", "Unless its gateway is running, this command is started to take the call:"),
    h("div.text", held.server),
  ];
  const agreed = await ask({ title: "Send the call to its server?", body, confirm: "Send", wide: true });
  return agreed && decide([decision("release", { held })]);
}

/** What approving or rejecting in bulk means for *item*. A pair, and the release of a held write, are decided alone. */
export function bulkAction(item, verdict) {
  if (item.other) return undefined;
  const [approve, reject] = item.held
    ? [undefined, "drop"]
    : item.proposal
      ? ["accept", "decline"]
      : ["approve", "reject"];
  return verdict === "approve" ? approve : reject;
}

/** Show every text that *verdict* would cover, and ask once. */
export async function together(items, verdict) {
  const covered = items.filter((item) => bulkAction(item, verdict));
  const dropped = covered.filter((item) => item.held).length;
  if (!covered.length) return undefined;
  const verb = dropped === covered.length ? "Drop" : capital(verdict);
  const body = [
    covered.length < items.length &&
      h("p", `Left out: ${counted(items.length - covered.length, "item")} to decide alone.`),
    dropped > 0 && h("p", "A held write that is dropped is gone for good. The log keeps its hash."),
    covered.map((item, index) =>
      h("div.numbered", covered.length > 1 && h("p.eyebrow", `${index + 1} of ${covered.length}`), exhibit(item)),
    ),
  ];
  const question = { title: `${verb} ${counted(covered.length, "item")}?`, confirm: verb, body, wide: true };
  if (!(await ask({ ...question, tone: verdict === "approve" ? "primary" : "danger" }))) return undefined;
  return decide(covered.map((item) => decision(bulkAction(item, verdict), item)));
}
