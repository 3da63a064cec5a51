// How figures and states are put to the reader.

import { h } from "./dom.js";

const RUN_STATES = {
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  interrupted: ["Interrupted", "warn"],
  waiting: ["Needs an answer", "warn"],
  paused: ["Paused", "plain"],
  completed: ["Completed", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
};

const CLAIM_STATES = {
  supported: [
    "Judged supported",
    "good",
    "It passed the code checks, and a model judged that its passages support it.",
  ],
  checked: [
    "Checked by code only",
    "info",
    "It passed the code checks. Nothing judged whether the passage means this.",
  ],
  quoted: [
    "Quoted",
    "info",
    "The source’s own words, chosen because they resemble the question. Nothing checked that they are true.",
  ],
  analysis: ["Judgement", "plain", "The writer’s own judgement or advice. No source is claimed to support it."],
  revised: ["Revised", "warn", "This wording failed the audit, and was written again or given other citations."],
  rejected: ["Left out", "bad", "It failed the audit, and is not in the report."],
};

const badge = ([label, tone]) => h(`span.badge.${tone}`, label);
const claimState = (status) => (Object.hasOwn(CLAIM_STATES, status) ? CLAIM_STATES[status] : [status, "plain", ""]);

export const runBadge = (status) => badge(RUN_STATES[status]);
export const claimBadge = (status) => badge(claimState(status));
export const claimMeaning = (status) => claimState(status)[2];

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const sentence = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

export function money(dollars) {
  if (dollars === null) return "Unknown";
  return dollars > 0 && dollars < 0.0001 ? "Under $0.0001" : `$${dollars.toFixed(dollars && dollars < 0.1 ? 4 : 2)}`;
}

export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function size(bytes) {
  return bytes < 1000 ? `${bytes} B` : bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function moment(iso) {
  const shown = new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: iso }, shown);
}

/** A source's address. Only the web's become links. */
export function address(location) {
  const link = { href: location, target: "_blank", rel: "noreferrer" };
  return /^https?:\/\//i.test(location) ? h("a.address", link, location) : h("span.address", location);
}
