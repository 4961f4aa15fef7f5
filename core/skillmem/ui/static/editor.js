// The forms that write a text: edit, merge and add a rule. A draft lasts until it is saved or discarded.

import { get } from "./api.js";
import { decision, report, sendOne } from "./decide.js";
import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { memoryPreview, plain } from "./preview.js";
import { kindName } from "./format.js";
import { button, checkbox, input, select, toast } from "./parts.js";
import { scopeOptions, site } from "./site.js";

const LISTS = { tags: "Tags", topics: "Topics", files: "File globs" };
const COMMA_SEPARATED = new Set([...Object.keys(LISTS), "deny_edit"]);

/** The fields of *box* that the owner has changed. They are kept in the tab's storage, under *name*. */
class Draft {
  constructor(name, box, values) {
    this.key = `draft ${name}`;
    this.box = box;
    const stored = JSON.parse(sessionStorage.getItem(this.key));
    this.changes = stored?.changes ?? {};
    /** Whether the text that it started from has changed since. */
    this.outdated = Boolean(stored) && JSON.stringify(stored.values) !== JSON.stringify(values);
    this.notice = h("div.labels");
    if (stored) fill(this.notice, h("span.hint", "This is your unsaved draft."), this.discardButton());
    this.startFrom(values);
    box.addEventListener("input", ({ target: { name: field, value } }) => {
      if (value === this.values[field]) delete this.changes[field];
      else this.changes[field] = value;
      this.store();
    });
  }

  get started() {
    return Object.keys(this.changes).length > 0;
  }

  /** Show *values* in the fields that the owner has not changed. */
  startFrom(values) {
    this.values = values;
    for (const [name, value] of Object.entries({ ...values, ...this.changes })) {
      this.box.querySelector(`[name=${name}]`).value = value;
    }
  }

  store() {
    if (this.started) sessionStorage.setItem(this.key, JSON.stringify({ values: this.values, changes: this.changes }));
    else sessionStorage.removeItem(this.key);
  }

  discard() {
    this.changes = {};
    this.store();
  }

  discardButton() {
    return button("Discard it", () => {
      this.discard();
      this.startFrom(this.values);
      fill(this.notice);
      this.box.querySelector("textarea").focus();
    });
  }
}

/** Ask *question* with the fields of *draft*. Resolves to the results, if it was saved. */
async function write(draft, { before, after, ...question }) {
  const body = [draft.notice, before, draft.box, after];
  const answer = await ask({ cancel: "Close", wide: true, body, ...question });
  if (answer) draft.discard();
  else if (draft.started) toast("Nothing was saved. Your draft is kept: open the form again to go on.");
  return report(answer);
}

function textArea(label, name, attributes) {
  const id = `edited-${name}`;
  return h("div.field", h("label", { for: id }, label), h("textarea", { id, name, ...attributes }));
}

const denyFields = () =>
  h(
    "div.fields",
    textArea("Block commands, one pattern a line", "deny", { rows: 1 }),
    input("Block edits to", "deny_edit"),
  );
const lines = (typed) => typed.split("\n").filter((line) => line.trim());
/** A comma inside a glob's braces does not end it. */
const items = (typed) => typed.split(/,(?![^{]*})/).flatMap((item) => item.trim() || []);

function contentFields() {
  const kinds = site.kinds.map((each) => [each, kindName(each)]);
  const lists = Object.entries(LISTS).map(([name, label]) => input(label, name));
  return h(
    "div.form",
    input("Title", "title", { required: true }),
    textArea("Text", "body", { rows: 10, autofocus: true }),
    h("div.fields", select("Kind", "kind", kinds), lists),
    denyFields(),
  );
}

function fieldValues(form) {
  const lists = [...COMMA_SEPARATED].map((name) => [name, form[name].join(", ")]);
  return { ...form, ...Object.fromEntries(lists), deny: form.deny.join("\n") };
}

/** *form* with the owner's changes. A field that was not touched stays exactly as it is. */
function content(form, draft) {
  const parse = (name, typed) => (name === "deny" ? lines(typed) : COMMA_SEPARATED.has(name) ? items(typed) : typed);
  const changes = Object.entries(draft.changes).map(([name, typed]) => [name, parse(name, typed)]);
  return { ...form, ...Object.fromEntries(changes) };
}

/** Edit a memory, or the text that was proposed for it. Resolves to something if the view is out of date. */
export async function edit(item) {
  let { memory, proposal } = item;
  let { form } = proposal?.content ?? memory;
  const draft = new Draft(`${memory.id}:${proposal?.id ?? ""}`, contentFields(), fieldValues(form));
  const news = h("div");
  const showNews = () =>
    fill(news, h("section.changed-meanwhile", h("h3", "It changed meanwhile, and now reads"), memoryPreview(memory)));
  if (draft.outdated) showNews();

  /** Take in what has changed since the editor was opened. Resolves to whether anything has. */
  async function catchUp() {
    const now = await get("memory", { id: memory.id });
    const settled = proposal && !now.proposals.includes(proposal.id);
    if (!settled && now.memory.digest === memory.digest && now.memory.approved === memory.approved) return false;
    memory = now.memory;
    if (settled) proposal = undefined;
    else if (!proposal) draft.startFrom(fieldValues((form = memory.form)));
    showNews().scrollIntoView();
    return true;
  }

  async function submit() {
    try {
      return await sendOne(decision("edit", { memory, proposal }, { content: content(form, draft) }));
    } catch (error) {
      if (!(await catchUp())) throw error;
      throw new Error("It changed while you were editing. Your draft is kept: save again to replace the new text.");
    }
  }

  const after = h(
    "p.hint",
    "An edit ends any approval. You then read what was saved, and may approve that. Ctrl+Enter saves.",
  );
  const title = `Edit “${plain(memory.title)}”`;
  return (await write(draft, { title, before: news, after, confirm: "Save", submit })) ?? memory !== item.memory;
}

/** Merge a pair. Nothing changes until the owner has read the merged text and agreed. */
export function merge({ memory: newer, other: older, merged }) {
  const draft = new Draft(`merge ${newer.id}:${older.id}`, contentFields(), fieldValues(merged));
  const before = h("p.hint", `This text replaces both memories, in ${older.project ?? "every project"}.`);
  const after = checkbox("Approve the merged text", "approve", newer.approved || older.approved);
  const submit = ({ approve }) => {
    const details = { content: content(merged, draft), approve: Boolean(approve) };
    return sendOne(decision("merge", { memory: older, other: newer }, details));
  };
  return write(draft, { title: "Merge the two?", before, after, confirm: "Merge", submit });
}

export function addRule() {
  const scopes = scopeOptions();
  const fields = h(
    "div.form",
    textArea("Rule", "text", {
      rows: 3,
      required: true,
      autofocus: true,
      placeholder: "Run the tests before each commit.",
    }),
    h(
      "div.fields",
      select("Applies to", "project", scopes),
      input("Only for these files", "files", { placeholder: "frontend/**" }),
    ),
    denyFields(),
  );
  const draft = new Draft("rule", fields, { text: "", project: scopes[0][0], files: "", deny_edit: "", deny: "" });
  const after = h("p.hint", "Globs start at the top of the project. Ctrl+Enter saves.");
  const submit = ({ files, deny, deny_edit: protectedFiles, ...rest }) =>
    sendOne({ action: "add", ...rest, files: items(files), deny: lines(deny), deny_edit: items(protectedFiles) });
  return write(draft, { title: "Add a rule", after, confirm: "Save and approve", submit });
}
