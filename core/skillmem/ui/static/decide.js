// Sending the owner's decisions. Each names the digest of the very object that the page was drawn from.

import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { memoryExhibit } from "./exhibit.js";
import { toast } from "./parts.js";
import { refreshSite, site } from "./site.js";

/** *subjects* are what was shown: any of `memory`, `other`, `proposal` and `held`. */
export function decision(action, subjects) {
  const named = ["memory", "other", "proposal", "held"].filter((name) => subjects[name]);
  const reference = (name) => [name, { id: subjects[name].id, digest: subjects[name].digest }];
  return { action, ...Object.fromEntries(named.map(reference)) };
}

/** The results, or undefined if the owner would not give the passphrase. It is kept nowhere. */
export async function send(decisions) {
  const submit = async ({ passphrase }) => (await post("decisions", { decisions, passphrase })).results;
  await refreshSite(); // a passphrase may have been set since the page was opened
  if (!site.passphrase) return submit({});
  const field = h("input", {
    type: "password",
    name: "passphrase",
    required: true,
    autofocus: true,
    autocomplete: "off",
  });
  return ask({ title: "Your passphrase", body: h("label.field", "Passphrase", field), confirm: "Continue", submit });
}

/** Send *decisions* and say what came of them. */
export async function decide(decisions) {
  try {
    const results = await send(decisions);
    if (results) await report(results);
    return results;
  } catch (error) {
    toast(error.message, true);
  }
}

export async function report(results) {
  const failures = results.filter((result) => !result.ok).map((result) => result.message);
  const summary = `${results.length - failures.length} of ${results.length} done. ${failures.slice(0, 3).join(" ")}`;
  toast(results.length === 1 ? results[0].message : summary, failures.length > 0);
  for (const { offer, message } of results) if (offer) await offerApproval(offer, message);
}

/** What was saved may differ from what was typed, as secrets are taken out. So it is read before it is approved. */
async function offerApproval(memory, message) {
  const body = [h("p", message), memoryExhibit(memory)];
  if (await ask({ title: "Approve the new text?", body, confirm: "Approve", cancel: "Leave unapproved", wide: true })) {
    await decide([decision("approve", { memory })]);
  }
}
