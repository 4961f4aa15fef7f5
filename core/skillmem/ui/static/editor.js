// Editing a memory, or the text that was proposed for it.

import { decision, report, send } from "./decide.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { kindName } from "./format.js";
import { select } from "./parts.js";
import { site } from "./site.js";

const LISTS = { tags: "Tags", topics: "Topics", files: "File globs" };

export async function edit({ memory, proposal }) {
  const { form, kind, slug } = proposal?.content ?? memory;
  const line = (label, name, value, more) => h("label.field", label, h("input", { name, value, ...more }));
  const text = h("textarea", { name: "body", rows: 12, autofocus: true });
  text.value = form.body;
  const body = [
    line("Title", "title", form.title, { required: true }),
    h("div.field", h("label", { for: "edited-text" }, "Text"), Object.assign(text, { id: "edited-text" })),
    h(
      "div.fields",
      select(
        "Kind",
        "kind",
        site.kinds.map((each) => [each, kindName(each)]),
        kind,
      ),
      Object.entries(LISTS).map(([name, label]) => line(label, name, form[name].join(", "))),
    ),
    h("p.hint", "An edit ends any approval. You then read what was saved, and may approve that. Ctrl+Enter saves."),
  ];

  async function submit(fields) {
    const lists = Object.keys(LISTS).map((name) => [name, items(fields[name], form[name])]);
    const content = { ...fields, body: text.value, ...Object.fromEntries(lists) };
    const results = await send([{ ...decision("edit", { memory, proposal }), content }]);
    if (results && !results[0].ok) throw new Error(results[0].message);
    return results;
  }

  const results = await ask({ title: `Edit ${slug}`, body, confirm: "Save", wide: true, submit });
  if (results) await report(results);
  return results;
}

/** A list that was not touched stays as it is. A comma inside a glob's braces does not end it. */
function items(typed, original) {
  return typed === original.join(", ") ? original : typed.split(/,(?![^{]*})/).map((item) => item.trim());
}
