// What the server says of itself and of its reader, and the parts of the page that every view shares.

import { get } from "./api.js";
import { fill } from "./dom.js";
import { prose } from "./parts.js";

export const site = {};
let counted;

export async function refreshSite() {
  Object.assign(site, await get("overview"));
  site.clockOffset = site.now - Date.now() / 1000;
  document.getElementById("add").hidden = !site.writable;
  const banner = document.getElementById("banner");
  const text = bannerText();
  banner.hidden = !text;
  if (banner.dataset.text !== text) fill(banner, prose(text)).dataset.text = text;
}

/** Count the inbox again, if anything was written since the last count. */
export async function refreshWaiting() {
  if (counted !== site.journal) showWaiting((await get("inbox/count")).waiting);
}

export function showWaiting(count) {
  const badge = document.getElementById("waiting");
  counted = site.journal;
  badge.hidden = !count;
  badge.textContent = count.toLocaleString();
}

function bannerText() {
  const decide = "To decide, run `skillmem ui` in a terminal of your own.";
  if (site.confined)
    return `Read-only: an agent started this page, so it shows one project and frames unapproved text. ${decide}`;
  if (!site.owner)
    return `Read-only: this page was started without a terminal, so it frames unapproved text. ${decide}`;
  if (!site.writable) return "Read-only: `SKILLMEM_READONLY` or the setting `store.readonly` is on.";
  return site.paused ? "Memory is paused here, so agents are given nothing. `skillmem resume` ends the pause." : "";
}

/** Where a memory can be saved, as options of a `select`. The page's own project comes first. */
export function scopeOptions() {
  const projects = site.projects.map(({ id, name }) => [id, name]);
  const here = site.new_project ? [[".", "This folder's project"]] : projects.filter(([id]) => id === site.here);
  return [...here, ["global", "Every project"], ...projects.filter(([id]) => id !== site.here)];
}

export const agentName = (label) => (Object.hasOwn(site.agents, label) ? site.agents[label] : label);
export const now = () => Date.now() / 1000 + site.clockOffset;
