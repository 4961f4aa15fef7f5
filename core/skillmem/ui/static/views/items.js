// One item of the inbox: what it is called, how it is shown, and what can be decided about it.

import { approve, decide, decision, nearestRules, release, similarRules } from "../decide.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { edit, merge } from "../editor.js";
import { asks, heldPreview, isWarning, memoryPreview, plain, proposalPreview } from "../preview.js";
import { capital, counted, kindName } from "../format.js";
import { badge, facts, select } from "../parts.js";
import { agentName } from "../site.js";

const REASONS = { conflict: "Conflict", duplicate: "Look-alike", quarantine: "Held", helped: "Helped" };
const TONES = { conflict: "warn", quarantine: "bad", proposal: "info", helped: "good" };

const subject = (item) => item.memory ?? item.held.content;
export const title = (item) => (subject(item) ? plain(subject(item).title) : "A call that the gateway held");
/** Changes whenever a text or an approval that the item shows does. */
export const fingerprint = (item) =>
  [item.memory, item.other, item.proposal, item.held].map((part) => part && [part.digest, part.approved]).join();

export function summary(item) {
  const source = (item.proposal ?? item.memory ?? item.held).provenance;
  const label = item.proposal ? asks(item.proposal) : (REASONS[item.reason] ?? capital(kindName(item.memory.kind)));
  const flagged = !item.held && (item.proposal?.content ?? item.memory).findings.some(isWarning);
  return [
    h("span.title", title(item)),
    facts(
      [badge(label, TONES[item.reason]), flagged && badge("flagged", "bad")],
      subject(item) && (subject(item).project ?? "every project"),
      source && (agentName(source.agent) || source.origin),
    ),
  ];
}

export function preview(item) {
  if (item.held) return heldPreview(item.held);
  if (item.proposal) return proposalPreview(item.proposal, item.memory);
  if (!item.other) return memoryPreview(item.memory);
  const side = (label, memory) => h("div", h("p.eyebrow", label), memoryPreview(memory));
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
  const approving = () => approve(item, preview(item));
  if (held) {
    const drop = choice("Drop", "r", "danger", "drop");
    if (held.server) return [{ label: "Release to its server", key: "s", run: () => sendOn(held) }, drop];
    if (!held.content) return [drop];
    return [
      { label: "Save, unapproved", key: "s", run: () => decide([release(item)]) },
      { label: "Save and approve", key: "A", run: approving },
      held.hosts.length > 0 && { label: "Allow a host", key: "h", run: () => allowHost(held) },
      drop,
    ].filter(Boolean);
  }
  if (proposal) {
    return [
      choice(proposal.content ? "Accept and approve" : "Accept", "a", "primary", "accept"),
      proposal.change === "edit" && editing,
      proposal.can_keep_both && choice("Keep both", "b", "plain", "keep-proposed"),
      choice("Reject", "r", "danger", "decline"),
    ].filter(Boolean);
  }
  if (!other) {
    const approval = { label: "Approve", key: "a", tone: "primary", run: approving };
    return [approval, editing, choice("Reject", "r", "danger", "reject")];
  }
  return [
    choice("Keep the newer", "1", "plain", "prefer"),
    choice("Keep the older", "2", "plain", "prefer", { memory: other, other: memory }),
    { label: "Merge", key: "m", run: () => merge(item) },
    choice("Keep both", "b", "plain", "keep-both"),
  ];
}

async function allowHost(held) {
  const hosts = held.hosts.map((host) => [host, host]);
  const body = [
    select("Host", "host", hosts),
    h("p.hint", "From now on, in every project, the firewall takes this host for one of yours. This write stays held."),
  ];
  const answer = await ask({ title: "Allow a host?", body, confirm: "Allow", submit: (fields) => fields });
  return answer && decide([decision("allow-host", { held }, answer)]);
}

async function sendOn(held) {
  const body = [
    h("p", "Unless its gateway is running, this command is started to take the call:"),
    h("div.text", held.server),
  ];
  const agreed = await ask({ title: "Send the call to its server?", body, confirm: "Send", wide: true });
  return agreed && decide([decision("release", { held })]);
}

/**
 * What approving or rejecting in bulk means for *item*, one of *selection*.
 * A pair is decided alone, and so are the approval of one of its sides and the release of a held write.
 */
export function bulkAction(item, verdict, selection) {
  if (item.other) return undefined;
  if (verdict === "reject") return item.held ? "drop" : item.proposal ? "decline" : "reject";
  if (item.held) return undefined;
  if (item.proposal) return "accept";
  const inPair = ({ memory, other }) => other && [memory.id, other.id].includes(item.memory.id);
  return item.in_conflict || selection.some(inPair) ? undefined : "approve";
}

/** Show every text that *verdict* would cover, and ask once. */
export async function together(items, verdict) {
  const action = (item) => bulkAction(item, verdict, items);
  const [covered, leftOut] = [items.filter(action), items.filter((item) => !action(item))];
  const verb = covered.every((item) => item.held) ? "Drop" : capital(verdict);
  const nearest = verdict === "approve" ? await nearestRules(covered) : [];
  const why = (item) => (item.held ? "held" : item.other ? "a pair" : "one of a pair that is not settled");
  const numbered = (item, index) =>
    h(
      "div.numbered",
      covered.length > 1 && h("p.eyebrow", `${index + 1} of ${covered.length}`),
      preview(item),
      action(item) === "approve" && similarRules(nearest[index]),
    );
  const body = [
    leftOut.length > 0 && [
      h("p", `Left out: ${counted(leftOut.length, "item")} to decide alone.`),
      h(
        "ul.left-out",
        leftOut.map((item) => h("li", title(item), h("span.muted", ` (${why(item)})`))),
      ),
    ],
    covered.map(numbered),
  ];
  const question = { title: `${verb} ${counted(covered.length, "item")}?`, confirm: verb, body, wide: true };
  if (!(await ask({ ...question, tone: verdict === "approve" ? "primary" : "danger" }))) return undefined;
  return decide(covered.map((item) => decision(action(item), item)));
}
