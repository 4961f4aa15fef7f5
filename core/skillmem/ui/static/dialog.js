// A modal question.

import { fill, h } from "./dom.js";
import { button, problem, toast } from "./parts.js";

const SCROLLS = { j: 0.3, ArrowDown: 0.3, PageDown: 0.9, k: -0.3, ArrowUp: -0.3, PageUp: -0.9 };

let opened = 0;

/**
 * Resolves to what *submit* returns for the form's fields, or to undefined if the question is dismissed.
 * If *submit* throws or returns nothing, the dialog stays open, so that nothing typed is lost.
 * While *submit* runs, the question cannot be dismissed: what was sent cannot be called back.
 */
export function ask({ title, body, confirm, cancel = "Cancel", tone = "primary", wide = false, submit = () => true }) {
  const id = `dialog-${++opened}`;
  const trouble = h("div");
  const go = confirm && h(`button.${tone}`, { type: "submit" }, confirm);
  const back = button(cancel, () => running || dialog.close());
  const footer = h("footer", trouble, h("div.actions", back, go));
  const content = h("div.content", body);
  const form = h("form", h("h2", { id }, title), content, footer);
  const dialog = h(wide ? "dialog.wide" : "dialog", { "aria-labelledby": id }, form);
  let answer;
  let running;

  function showBusy(busy) {
    form.ariaBusy = back.ariaDisabled = go.ariaDisabled = busy ? "true" : null;
    fill(trouble, busy && h("p.hint", { role: "status" }, "Working…"));
  }

  async function run() {
    showBusy(true);
    try {
      answer = await submit(Object.fromEntries(new FormData(form)));
      showBusy(false);
      if (answer) dialog.close();
    } catch (error) {
      showBusy(false);
      if (!dialog.open) toast(error.message, { failed: true });
      fill(trouble, problem(error));
      form.querySelector("[type=password]")?.select();
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    running ??= run().finally(() => (running = undefined));
  });
  dialog.addEventListener("cancel", (event) => running && event.preventDefault());
  dialog.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && running) event.preventDefault(); // a browser lets a second Esc through otherwise
    // The focus is on the answer, and the text above it still has to be read.
    if (SCROLLS[event.key] && footer.contains(event.target))
      content.scrollBy(0, SCROLLS[event.key] * content.clientHeight);
    if (event.key !== "Enter") return;
    // A held key must not answer the next question too.
    if (event.repeat && !event.target.matches("textarea")) event.preventDefault();
    else if (go && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  document.body.append(dialog);
  dialog.showModal();
  (form.querySelector("[autofocus]") ?? go)?.focus();
  return new Promise((resolve) =>
    dialog.addEventListener("close", async () => {
      dialog.remove();
      await running; // Back closes a busy dialog too, and its outcome is still reported
      resolve(answer);
    }),
  );
}
