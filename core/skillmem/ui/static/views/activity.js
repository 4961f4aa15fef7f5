// What each agent was given and why, what it cost, and what a prompt would be given now.

import { latest, post } from "../api.js";
import { fill, h } from "../dom.js";
import { MOMENTS, ago, counted, day } from "../format.js";
import {
  badge,
  button,
  card,
  empty,
  facts,
  heading,
  into,
  loading,
  memoryLink,
  prose,
  select,
  table,
  titleLink,
  trustBadge,
} from "../parts.js";
import { barPlot } from "../plot.js";
import { agentName, site } from "../site.js";

const PAGE = 15;
const MEASURES = {
  recalls: ["Recalls", "memories given to an agent"],
  helpful: ["Helpful recalls", "a failed command then passed"],
  tokens: ["Token cost", "estimated, at four characters a token"],
};

export async function activity(box, { kept }) {
  const period = select(
    "Period",
    "days",
    ["7", "30", "90"].map((days) => [days, `Last ${days} days`]),
    kept.days ?? "30",
  );
  const agent = select("Given to", "given", [["", "Any agent"], ...Object.entries(site.agents)], kept.agent);
  const chosen = (field) => field.querySelector("select").value;
  const [plots, tables, given] = [h("div.tiles", loading()), h("div.stack"), h("div", loading())];
  const [getFigures, getGiven] = [latest(), latest()];

  const showFigures = () =>
    into(plots, async () => {
      const figures = await getFigures("stats", { days: chosen(period) });
      fill(tables, figures.total.recalls > 0 && tallies(figures));
      return Object.keys(MEASURES).map((measure) => tile(figures, measure));
    });
  const showGiven = (limit) =>
    into(given, async () => {
      const wanted = { agent: chosen(agent), days: chosen(period), limit };
      Object.assign(kept, wanted);
      const answer = await getGiven("activity", wanted);
      return [
        calls(answer.calls),
        answer.more &&
          h(
            "div.more",
            button("Show more", () => showGiven(limit * 2)),
          ),
      ];
    });

  period.addEventListener("change", () => Promise.all([showFigures(), showGiven(PAGE)]));
  agent.addEventListener("change", () => showGiven(PAGE));
  const recent = h("section.card", h("header", h("h2", "What agents were given"), agent), given);
  fill(box, heading("Activity", period), plots, card("Try a prompt", trial(kept)), h("div.columns", recent, tables));
  await Promise.all([showFigures(), showGiven(kept.limit ?? PAGE)]);
}

function tile({ total, days }, measure) {
  const [title, meaning] = MEASURES[measure];
  const bars = days.map((each) => ({
    label: day(new Date(`${each.date}T12:00`)),
    value: each[measure],
    text: each[measure].toLocaleString(),
  }));
  const peak = bars.reduce((most, bar) => (bar.value > most.value ? bar : most));
  const summary = `${title} by day. ${peak.value ? `The most was ${peak.text}, on ${peak.label}.` : "There were none."}`;
  return card(title, h("p.figure", total[measure].toLocaleString()), h("p.hint", meaning), barPlot(summary, bars));
}

function tallies({ agents, memories }) {
  const cells = (each) => Object.keys(MEASURES).map((measure) => each[measure].toLocaleString());
  const one = (title, first, rows, name) =>
    card(
      title,
      table(
        title,
        [first, "#Recalls", "#Helpful", "#Tokens"],
        rows.map((each) => [name(each), ...cells(each)]),
      ),
    );
  return [
    one("By agent", "Agent", agents, (each) => agentName(each.agent)),
    one("Most recalled", "Memory", memories, memoryLink),
  ];
}

function calls(found) {
  if (!found.length) {
    return empty(
      "Nothing was given in this period",
      "Most prompts need no memory. If an agent should have had one, try the prompt above, or run `skillmem doctor`.",
    );
  }
  const entry = ({ memory, approved, why }) =>
    h(
      "li",
      memory ? memoryLink(memory) : h("span.muted", "a memory that is not shown here"),
      trustBadge(approved),
      h("span.muted", why),
    );
  const call = (entries) => {
    const [{ agent, moment, project, at }] = entries;
    return h(
      "li",
      facts(h("strong", agentName(agent)), MOMENTS[moment], project, ago(at)),
      h("ul", entries.map(entry)),
    );
  };
  return h("ol.calls", found.map(call));
}

/** The form is kept whole, with its outcome. */
function trial(kept) {
  if (kept.trial) return kept.trial;
  const outcome = h("div.outcome", { "aria-live": "polite" });
  const prompt = h("textarea", {
    name: "prompt",
    rows: 2,
    required: true,
    "aria-label": "Prompt",
    placeholder: "Type a prompt to see exactly what would be injected. Nothing is recorded.",
  });
  const others = site.projects.filter(({ id }) => id !== site.here).map(({ id, name }) => [id, name]);
  const here = site.projects.find(({ id }) => id === site.here)?.name ?? "This folder";
  const form = h(
    "form.trial",
    prompt,
    h(
      "div.fields",
      select("In the project", "project", [["", here], ...others], ""),
      select("As the agent", "agent", Object.entries(site.agents)),
      h("button.primary", { type: "submit" }, "Try"),
    ),
  );
  prompt.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    into(outcome, async () =>
      injected(await post("try", { ...Object.fromEntries(new FormData(form)), prompt: prompt.value })),
    );
  });
  return (kept.trial = [form, outcome]);
}

function injected({ context, briefing, paused, verdicts }) {
  const outcome = (each) => {
    if (each.injected) return badge(each.pointer ? "title only" : "injected", "good");
    return each.briefed ? badge("given at the start", "info") : badge("left out");
  };
  const verdict = (each) => [titleLink(each.memory), outcome(each), h("p", prose(each.reason))];
  const nothing = paused ? "memory is paused here" : `no ${briefing ? "further " : ""}memory is relevant enough`;
  return [
    h(
      "h3",
      context
        ? `Injected with this prompt: ${counted(context.length, "character")}`
        : `Nothing would be injected: ${nothing}`,
    ),
    context && h("div.text.context", context),
    verdicts.length > 0 && table("The nearest memories", ["Memory", "Verdict", "Why"], verdicts.map(verdict)),
    briefing &&
      h("details", h("summary", "Given before that, once, at the start of the conversation"), h("div.text", briefing)),
  ];
}
