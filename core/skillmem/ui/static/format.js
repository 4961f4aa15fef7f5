// Numbers and times, in words.

import { h } from "./dom.js";
import { now } from "./site.js";

const UNITS = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en");

export const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString()} ${count === 1 ? noun : plural}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const day = (date) => date.toLocaleDateString(undefined, { month: "short", day: "numeric" });
export const moment = (at) =>
  new Date(at * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const kindName = (kind) => (kind === "feedback" ? "rule" : kind);

export function ago(at) {
  const seconds = at - now();
  const [unit, size] = Object.entries(UNITS).find(([, each]) => Math.abs(seconds) >= each) ?? [];
  return h("time", { title: moment(at) }, unit ? relative.format(Math.trunc(seconds / size), unit) : "just now");
}

export const MOMENTS = {
  start: "at the start of a conversation",
  prompt: "for a prompt",
  file: "for a file",
  command: "for a command",
  error: "for a failed command",
  tool: "when it asked, through MCP",
};
