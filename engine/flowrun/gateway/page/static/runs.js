// Past and present runs, newest first.

import { get, sleep } from "./api.js";
import { empty, fill, h, load } from "./dom.js";
import { moment, runBadge } from "./words.js";

const PAGE = 25;
const RECENT = 4;
const REFRESH_SECONDS = 4;

export function runsView(signal) {
  const list = h("div");
  const turn = (offset) =>
    load(list, "the runs", async () => {
      const { rows, hasMore } = await liveRows(PAGE, offset, signal);
      if (!rows && !offset) return empty("No runs yet", h("a", { href: "#/" }, "Start the first one"));
      const step = (label, by) =>
        h("button", { onclick: () => turn(offset + by).then(() => list.querySelector("a")?.focus()) }, label);
      return [rows, h("div.foot", offset > 0 && step("Newer", -PAGE), hasMore && step("Older", PAGE))];
    });
  turn(0);
  return h("div.narrow", h("h1", "Runs"), list);
}

export function recentRuns(signal) {
  const section = h("section.recent");
  load(section, "the runs", async () => {
    const { rows } = await liveRows(RECENT, 0, signal);
    return rows && [h("h2", "Recent runs"), rows];
  });
  return section;
}

/** The rows stay as they are, so that focus does; only their states are kept up to date. */
async function liveRows(limit, offset, signal) {
  const fetchPage = async () => (await get(`gateway/runs?limit=${limit + 1}&offset=${offset}`)).items;
  const runs = await fetchPage();
  const states = new Map(runs.map((run) => [run.run_id, h("span", runBadge(run.status))]));
  const rows = h(
    "ul.rows",
    runs.slice(0, limit).map((run) => row(run, states.get(run.run_id))),
  );
  async function refresh() {
    if (signal.aborted || !rows.isConnected) return;
    const latest = document.hidden ? [] : await fetchPage().catch(() => []);
    for (const run of latest) if (states.has(run.run_id)) fill(states.get(run.run_id), runBadge(run.status));
    sleep(REFRESH_SECONDS).then(refresh);
  }
  sleep(REFRESH_SECONDS).then(refresh);
  return { rows: runs.length ? rows : null, hasMore: runs.length > limit };
}

function row(run, state) {
  return h(
    "li",
    h(
      "a.row",
      { href: `#/runs/${run.run_id}` },
      h(
        "span.grow",
        h("strong.clipped", { dir: "auto" }, run.title || run.bundle_id),
        h("span.hint", run.bundle_id, " · ", moment(run.created_at)),
      ),
      state,
    ),
  );
}
