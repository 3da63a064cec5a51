// The tabs of a run that has stopped: its report, the audit, and what else it read, wrote and warned of.

import { download, get, path } from "./api.js";
import { attempt, build, empty, h, load } from "./dom.js";
import { claimBadge, claimMeaning, count, size } from "./words.js";

const FAILED = ["rejected", "revised"];
const FILE_KINDS = {
  ".pdf": "PDF",
  ".docx": "Word document",
  ".md": "Markdown",
  ".claims.json": "Every claim, with its status and passages",
  ".sources.json": "Every source that was read",
  ".iterations.json": "The rounds of research",
  ".warnings.json": "Warnings",
  ".manifest.json": "Manifest, with each file’s hash",
};

export function resultTabs(run, panel) {
  const { artifacts, warnings } = run;
  const isAudited = artifacts.some((file) => file.filename.endsWith(".claims.json"));
  const isDone = run.status === "completed";
  let report;
  const fetchReport = () =>
    (report ??= get(path`page/runs/${run.run_id}/report`).catch((error) => {
      report = null;
      throw error;
    }));
  const lazy = (name, make) => {
    const content = h("div");
    const onShow = () =>
      content.firstChild || load(content, `the ${name.toLowerCase()}`, async () => make(await fetchReport()));
    return { name, content, onShow };
  };
  return [
    isDone && lazy(isAudited ? "Report" : "Response", (report) => reading(report, run, panel)),
    isDone && isAudited && lazy("Audit", (report) => audit(report, panel)),
    isDone && isAudited && lazy("Sources", (report) => sources(report, panel)),
    !run.going && warnings.length > 0 && { name: "Warnings", count: warnings.length, content: warningList(warnings) },
    !run.going && artifacts.length > 0 && { name: "Files", count: artifacts.length, content: files(run) },
    { name: "Details", content: h("div", values("Inputs", run.input_data), isDone && values("Outputs", run.output)) },
  ].filter(Boolean);
}

function reading({ document: tree, claims, sources }, run, panel) {
  if (!tree) return values("Outputs", run.output);
  const article = build(tree);
  const byId = new Map(claims.map((claim) => [claim.claim_id, claim]));
  for (const citation of article.querySelectorAll(".citation")) {
    const source = sources.find((each) => each.source_id === citation.dataset.source);
    citation.title = source.title;
    citation.ariaLabel = `Citation ${source.reference}: ${source.title}`;
  }
  article.onclick = ({ target }) => {
    const pressed = target.closest("a, button") ?? (getSelection().isCollapsed && target.closest(".claim"));
    const { claim, source, goto } = pressed?.dataset ?? {};
    if (goto) article.querySelector(`[data-anchor="${CSS.escape(goto)}"]`)?.scrollIntoView();
    else if (claim) panel.showClaim(byId.get(claim), pressed, source);
    else if (source) panel.showSource(source, claims, pressed, true);
  };
  const { response, ...others } = run.output;
  const lost = claims.filter((claim) => claim.status === "rejected").length;
  return [
    lost > 0 &&
      h("p.notice.warn", `The audit left out ${count(lost, "statement")}. The Audit tab says which, and why.`),
    h("div.card.paper", article),
    !claims.length && Object.keys(others).length > 0 && values("Other outputs", others),
  ];
}

function audit({ claims }, panel) {
  if (!claims.length) return empty("This run has no claims that the page can read");
  const statuses = new Set([...FAILED, ...claims.map((claim) => claim.status)]);
  const row = (claim) =>
    h(
      "li",
      h(
        "button.row",
        { onclick: (event) => panel.showClaim(claim, event.currentTarget) },
        h(
          "span.grow",
          h("span.statement", { dir: "auto" }, claim.claim),
          claim.reason && h("span.hint", `Why: ${claim.reason}`),
        ),
        h("span.hint", claim.claim_id),
      ),
    );
  return [
    !claims.some((claim) => claim.status === "rejected") && h("p.notice", "No statement was left out."),
    [...statuses].map((status) => {
      const found = claims.filter((claim) => claim.status === status);
      return (
        found.length > 0 &&
        h(
          "section.group",
          h("h2", claimBadge(status), count(found.length, "statement")),
          h("p.hint", claimMeaning(status)),
          h("ul.rows", found.map(row)),
        )
      );
    }),
  ];
}

function sources({ sources, claims }, panel) {
  if (!sources.length) return empty("This run lists no sources");
  return h(
    "ul.rows",
    sources.map((source) =>
      h(
        "li",
        h(
          "button.row",
          { onclick: (event) => panel.showSource(source.source_id, claims, event.currentTarget) },
          h(
            "span.grow",
            h("strong", { dir: "auto" }, source.title || source.url_or_path),
            h("span.hint", source.url_or_path),
          ),
          source.reference
            ? h("span.badge.info", `Cited as ${source.reference}`)
            : h("span.badge.plain", "Read, not cited"),
        ),
      ),
    ),
  );
}

const warningList = (warnings) =>
  h(
    "ul.rows",
    warnings.map((warning) => h("li.row.verbatim", { dir: "auto" }, warning)),
  );

function files({ run_id, artifacts }) {
  const problems = h("div");
  const suffixes = [...Object.keys(FILE_KINDS), ""]; // every name ends with the last
  const rank = ({ filename }) => suffixes.findIndex((suffix) => filename.endsWith(suffix));
  const row = (file) => {
    const name = file.filename.split("/").pop();
    const save = () => download(path`gateway/runs/${run_id}/artifacts/${file.artifact_id}/content`, name);
    const onclick = ({ target }) => attempt(target, problems, "The file was not downloaded", save);
    return h(
      "li.row",
      h(
        "span.grow",
        h("strong", FILE_KINDS[suffixes[rank(file)]] ?? name),
        h("span.hint", `${file.filename} · ${size(file.size_bytes)}`),
      ),
      h("button", { onclick, "aria-label": `Download ${name}` }, "Download"),
    );
  };
  return h("div", problems, h("ul.rows", artifacts.toSorted((a, b) => rank(a) - rank(b)).map(row)));
}

function values(title, object) {
  const rows = Object.entries(object).map(([name, value]) => {
    const text = typeof value === "string" ? value || '""' : JSON.stringify(value, null, 2);
    const shown = h(typeof value === "string" && value ? "div.verbatim" : "pre", { dir: "auto" }, text);
    return h(
      "div",
      h("dt", name),
      h("dd", text.length > 600 ? h("details", h("summary", count(text.length, "character")), shown) : shown),
    );
  });
  return h("section.group", h("h2", title), rows.length ? h("dl.values.card", rows) : h("p.muted", "None."));
}
