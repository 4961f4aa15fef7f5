// What the owner reads before a decision: the exact text, where it came from, and what the firewall found.

import { h } from "./dom.js";
import { ago, counted, kindName, moment } from "./format.js";
import { badge, memoryLink, trustBadge } from "./parts.js";
import { agentName, site } from "./site.js";

const ORIGINS = {
  owner: "typed by you",
  agent: "written by an agent",
  imported: "imported",
  derived: "made from a transcript",
  unknown: "unknown",
};
const ASKS = { edit: "Change", retire: "Remove", supersede: "Replace", pin: "Pin", unpin: "Unpin" };
const TONES = { MEDIUM: "warn", HIGH: "bad", CRITICAL: "bad" };
const SIGNS = { "+": ["added", "Added: "], "-": ["removed", "Removed: "], " ": ["same", ""], "…": ["gap", ""] };

export const plain = (runs) => runs.map((run) => run.text).join("");
/** Any other finding only says that the text could not be checked. */
export const isWarning = ({ severity }) => severity in TONES;
export const asks = (proposal) => ASKS[proposal.change];

export function marked(runs) {
  return runs.map(({ text, mark, hidden }) => {
    const node = hidden ? h("span.hidden-character", { title: "This would not be visible" }, text) : text;
    if (mark === "changed") return h("strong.changed", node);
    return mark ? h("mark", { title: `Firewall finding ${mark}` }, node) : node;
  });
}

export function difference(lines) {
  const line = ({ sign, runs }) => {
    const [name, spoken] = SIGNS[sign];
    return h(
      `div.line.${name}`,
      h("span.sign", { "aria-hidden": "true" }, sign),
      h("span", h("span.unseen", spoken), marked(runs)),
    );
  };
  return h(
    "div.text.difference",
    lines.length ? lines.map(line) : h("div.line.same", h("span"), "The text is the same."),
  );
}

/** An address is never a link: following it is what its writer would want. */
export const addresses = (read) =>
  h(
    "ul.addresses",
    read.map((address) => h("li", address)),
  );

function exposure({ exposure: read }) {
  if (read === null) return h("span.muted", "not known");
  return read.length ? addresses(read) : "nothing from outside";
}

const echo = ({ sentence, address }) =>
  h("blockquote", h("p", sentence), h("p.hint", "This sentence comes from ", address));

function details(rows) {
  return h(
    "dl.details",
    rows.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** A file or a remote can say of any text that its owner typed it. */
export const isYours = (source) => source.origin === "owner" && !source.source;

function origin(source, at) {
  const claimed = source.origin === "owner" && !isYours(source);
  return [
    ["Origin", [claimed ? "typed by a person, its source says" : ORIGINS[source.origin], at && [", ", ago(at)]]],
    ["Agent", agentName(source.agent)],
    ["Source", source.source],
    ["Branch", source.branch],
    ["Had read", !isYours(source) && exposure(source)],
    ["Repeats", source.echoes.length > 0 && source.echoes.map(echo)],
  ];
}

function coverage(content) {
  const list = (items) => items.length > 0 && items.map((runs) => h("span.token", marked(runs)));
  const sideFiles = content.side_files.map(({ name, sha256 }) => [...name, { text: ` ${sha256.slice(0, 12)}` }]);
  return [
    [
      "Applies to",
      content.project === null ? h("strong", "every project") : ["the project ", h("strong", content.project)],
    ],
    ["Tags", list(content.tags)],
    ["Topics", list(content.topics)],
    ["Files", list(content.files)],
    ["Blocks commands", list(content.deny)],
    ["Blocks edits to", list(content.deny_edit)],
    ["Side files", list(sideFiles)],
    ["Expires", content.expires_at !== null && moment(content.expires_at)],
  ];
}

function findings(found) {
  const item = ({ rule, severity, message }) =>
    h("li", badge(severity.toLowerCase(), TONES[severity]), h("span", message, " ", h("code", rule)));
  return found.length > 0 && h("ul.findings", { "aria-label": "Firewall findings" }, found.map(item));
}

/** A long text is said to be long, so that nobody approves it for its first screen. */
function text(runs) {
  const whole = plain(runs);
  const lines = whole.split("\n").length;
  const long = lines > 20 || whole.length > 2000;
  return [
    long && h("p.hint", `${counted(lines, "line")}, ${counted(whole.length, "character")}`),
    whole && h("div.text", marked(runs)),
  ];
}

const digest = (shown) => ["Digest", h("code", { title: shown.digest }, shown.digest.slice(0, 16))];

export function labels(memory) {
  return [
    trustBadge(memory.approved),
    memory.recap && badge("recap", "info"),
    memory.pinned && badge("pinned"),
    memory.stage === "stale" && badge("stale"),
    memory.notes.map((note) => badge(note, "warn")),
  ];
}

function head(content, name, ...more) {
  return h("div", h("h3.title", marked(content.title)), h("p.labels", name, badge(kindName(content.kind)), more));
}

export function memoryPreview(memory, { titled = true } = {}) {
  return h(
    "div.preview",
    titled && head(memory, memoryLink(memory), labels(memory)),
    findings(memory.findings),
    text(memory.body),
    details([
      ...coverage(memory),
      ["Approved by", memory.approver],
      ...origin(memory.provenance, memory.updated_at),
      digest(memory),
    ]),
  );
}

export function proposalPreview(proposal, memory) {
  const { content } = proposal;
  const request = [["Reason", proposal.reason], ...origin(proposal.provenance, proposal.created_at)];
  const replaced = proposal.change === "supersede" && ["Replaced by", h("code", content.slug)];
  return h(
    "div.preview",
    head(memory, memoryLink(memory), labels(memory)),
    h("p.request", `A request to ${asks(proposal).toLowerCase()} this memory. It stays as it is until you accept.`),
    proposal.saved_already && h("p.request", "The new text is saved already, unapproved. Reject removes it too."),
    content && [findings(content.findings), difference(proposal.difference), h("h4", "It would then read")],
    content && site.owner && plain(content.title) !== plain(memory.title) && h("p.title", marked(content.title)),
    text((content ?? memory).body),
    details([replaced || [], ...coverage(content ?? memory), ...request, digest(proposal)]),
  );
}

export function heldPreview(held) {
  const { content, call } = held;
  const shown = content ?? call;
  const name = h("span.slug", content?.slug ?? held.id);
  const unseen = held.held_for.filter(
    (reason) => isWarning(reason) && !shown.findings.some((each) => each.rule === reason.rule),
  );
  return h(
    "div.preview",
    content ? head(content, name, badge("held", "bad")) : h("div", h("h3.title", "A call that the gateway held")),
    findings([...shown.findings, ...unseen]),
    text(shown.body),
    held.displaced.map((old) => [
      h("h4", "It would replace ", old.approved && "the approved ", memoryLink(old)),
      difference(old.difference),
    ]),
    details([
      ...(content
        ? [...coverage(content), ...origin(held.provenance, held.created_at)]
        : [["Held", ago(held.created_at)]]),
      ["Its server", held.server && h("code", held.server)],
      ["Entry", h("code", held.id)],
      digest(held),
    ]),
  );
}
