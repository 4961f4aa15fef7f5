// Sending the owner's decisions. Each names the very text, and the approval, that the page was drawn from.

import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { memoryPreview, plain } from "./preview.js";
import { badge, button, input, toast } from "./parts.js";
import { refreshSite, site } from "./site.js";

/** The tokens that take back the last decision. */
let undoTokens = [];

/** *subjects* are what was shown: any of `memory`, `other`, `proposal`, `held` and `replaces`. */
export function decision(action, subjects, details = {}) {
  const named = ["memory", "other", "proposal", "held", "replaces"].filter((name) => subjects[name]);
  const reference = ({ id, digest, approved }) => ({ id, digest, approved });
  return { action, ...Object.fromEntries(named.map((name) => [name, reference(subjects[name])])), ...details };
}

/** The answer, `{results, warning}`, or undefined if the owner would not give the passphrase. It is kept nowhere. */
export async function send(decisions) {
  const submit = ({ passphrase }) => post("decisions", { decisions, passphrase });
  await refreshSite(); // a passphrase may have been set since the page was opened
  if (!site.passphrase) return submit({});
  const body = input("Passphrase", "passphrase", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
  });
  return ask({ title: "Your passphrase", body, confirm: "Continue", submit });
}

/** For a dialog's `submit`: send one decision, and keep the dialog open if it fails. */
export async function sendOne(asked) {
  const answer = await send([asked]);
  if (answer && !answer.results[0].ok) throw new Error(answer.results[0].message);
  return answer;
}

/** Send *decisions* and say what came of them. */
export async function decide(decisions) {
  try {
    return await report(await send(decisions));
  } catch (error) {
    toast(error.message, { failed: true });
  }
}

export async function report(answer) {
  if (!answer) return undefined;
  const { results, warning } = answer;
  const failures = results.filter((result) => !result.ok).map((result) => result.message);
  const summary = `${results.length - failures.length} of ${results.length} done. ${failures.slice(0, 3).join(" ")}`;
  undoTokens = results.map((result) => result.undo).filter(Boolean);
  const action = undoTokens.length > 0 && button("Undo", undo, { key: "u" });
  toast(`${results.length === 1 ? results[0].message : summary} ${warning}`.trim(), {
    failed: failures.length > 0,
    action,
  });
  for (const { offer, message } of results) if (offer) await offerApproval(offer, message);
  return results;
}

/** Take back the last Reject, Retire or Drop. The view that is showing hears of it by the event `undone`. */
export async function undo() {
  const tokens = undoTokens.splice(0);
  if (!tokens.length) return toast("There is nothing to undo.");
  if (await decide(tokens.toReversed().map((token) => ({ action: "undo", undo: token })))) {
    dispatchEvent(new Event("undone"));
  } else undoTokens = tokens;
}

/** For each of *items*, the approved rules that are most like its text. */
export async function nearestRules(items) {
  const ids = items.map(({ memory, held }) => (held ? { held: held.id } : { memory: memory.id }));
  return (await post("rules/nearest", { items: ids })).nearest;
}

/** With *choosing*, each rule that may be replaced has a radio button. */
export function similarRules(rules, { choosing = false } = {}) {
  const radio = (value, label) =>
    h("label.check", h("input", { type: "radio", name: "replaces", value, checked: value === "" }), label);
  const rule = (each, index) => [
    h("div.text", plain(each.body) || plain(each.title)),
    h(
      "p.labels",
      choosing && each.replaceable && radio(index, `Replace “${plain(each.title)}”`),
      badge(each.project ?? "every project"),
    ),
  ];
  const offers = choosing && rules.some((each) => each.replaceable);
  return (
    rules.length > 0 &&
    h("fieldset.similar", h("legend", "Similar rules in force"), rules.map(rule), offers && radio("", "Replace none"))
  );
}

/**
 * Approve the memory or held write of *item*, whose text is *shown*.
 * The owner is asked first if similar rules are in force, or if there is a *question*.
 */
export async function approve(item, shown, question) {
  const [rules] = await nearestRules([item]);
  const body = [shown, similarRules(rules, { choosing: true })];
  const asking = { title: "Approve beside similar rules?", ...question, body, confirm: "Approve", wide: true };
  const answer = rules.length || question ? await ask({ ...asking, submit: (fields) => fields }) : {};
  if (!answer) return undefined;
  const subjects = { ...item, replaces: rules[answer.replaces] };
  return decide([item.held ? release(subjects, { approve: true }) : decision("approve", subjects)]);
}

/** A release names the memories that it was shown to replace. */
export const release = (subjects, details) =>
  decision("release", subjects, { displaced: subjects.held.displaced.map(({ digest }) => digest), ...details });

/** What was saved may differ from what was typed, as secrets are taken out. So it is read before it is approved. */
function offerApproval(memory, message) {
  const question = { title: "Approve this text?", cancel: "Leave unapproved" };
  return approve({ memory }, [h("p", message), memoryPreview(memory)], question);
}
