// Choosing a bundle, and the form that starts it.

import { get, path, post } from "./api.js";
import { attempt, empty, h, load } from "./dom.js";
import { field } from "./fields.js";
import { recentRuns } from "./runs.js";
import { money, number } from "./words.js";

const FLAGSHIP = "deep-research";

export function startView(signal) {
  const view = h("div");
  load(view, "the bundles", async () => {
    const [{ items }, offer] = await Promise.all([get("gateway/bundles"), get("gateway/offer")]);
    const flows = items.flatMap((bundle) => bundle.entrypoints.map((entry) => ({ bundle, entry })));
    if (!flows.length) return empty("No bundle is installed", ["Add one with ", h("code", "flowrun install"), "."]);
    const isFlagship = ({ bundle }) => bundle.bundle_id === FLAGSHIP;
    flows.sort((a, b) => isFlagship(b) - isFlagship(a));
    const sheet = h("section.card", { "aria-label": "Inputs" });
    let typed = ""; // a question survives a change of bundle
    sheet.oninput = ({ target }) => {
      if (target.matches(".main")) typed = target.value;
    };
    const open = async (flow) => {
      await load(sheet, "the form", () => form(flow, offer));
      const main = sheet.querySelector(".main");
      if (main) main.value ||= typed;
    };
    open(flows[0]);
    return h("div.start", h("h1", "New run"), picker(flows, open), h("div", sheet, recentRuns(signal)));
  });
  return view;
}

const nameOf = ({ bundle, entry }) =>
  bundle.entrypoints.length > 1 ? `${bundle.bundle_id} / ${entry.flow_id}` : bundle.bundle_id;

function picker(flows, open) {
  return h(
    "div.picker",
    { role: "radiogroup", "aria-label": "Bundle" },
    flows.map((flow, at) =>
      h(
        "label",
        h("input", {
          type: "radio",
          name: "bundle",
          checked: at === 0,
          "aria-label": nameOf(flow),
          onchange: () => open(flow),
        }),
        h("strong", nameOf(flow)),
        h("span.hint", flow.entry.description),
      ),
    ),
  );
}

async function form(flow, offer) {
  const { sha256, bundle_version } = flow.bundle;
  const { flow_id } = flow.entry;
  const [{ input_schema, description }, { metadata }] = await Promise.all([
    get(path`gateway/bundles/${sha256}/flows/${flow_id}/input_schema`),
    get(path`gateway/bundles/${sha256}`),
  ]);
  const [first, more] = fieldsOf(input_schema);
  const reads = metadata.tools?.length !== 0;
  const folders = { type: "array", items: { enum: offer.docs }, default: offer.docs, description: "What it may read." };
  const documents = reads && offer.docs.length ? field("documents", folders, false) : null;
  const [button, problems] = [h("button.primary", "Start run"), h("div")];
  const options = more.length
    ? h(
        "details",
        h("summary", "More options"),
        more.map((each) => each.element),
      )
    : null;

  async function start() {
    const input_data = Object.fromEntries([...first, ...more].map((each) => [each.name, each.read()]));
    const { run_id } = await post("gateway/runs/start", {
      bundle_id: sha256,
      flow_id,
      input_data,
      docs: documents?.read(),
    });
    location.hash = `#/runs/${run_id}`;
  }

  const element = h(
    "form",
    h("h2", nameOf(flow), h("span.version", bundle_version)),
    description && h("p.muted", description),
    first.map((each) => each.element),
    documents?.element,
    options,
    problems,
    h("div.foot", button, h("p.hint", terms(offer, reads))),
  );
  element.onsubmit = (event) => {
    event.preventDefault();
    attempt(button, problems, "The run was not started", start);
  };
  element.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  // The browser cannot point at a faulty field that is folded away.
  options?.addEventListener("invalid", () => (options.open = true), true);
  return element;
}

/** Those in plain sight, and those under "More options". */
function fieldsOf({ properties, required }) {
  const [first, more] = [[], []];
  Object.entries(properties).forEach(([name, schema], at) => {
    const [isMain, isRequired] = [at === 0, required.includes(name)];
    const group = isMain || isRequired || schema.enum ? first : more;
    group.push(field(name, schema, isRequired, isMain));
  });
  return [first, more];
}

/** What the operator has decided, so that nobody is surprised by where their words go. */
function terms({ model, docs, search, max_cost, max_tokens }, reads) {
  return [
    model ? `Model: ${model}` : "This server names no model",
    reads && (search.length || !docs.length ? "May search the web" : "No web search"),
    max_cost && `Stops at ${money(max_cost)}`,
    max_tokens && `Stops at ${number(max_tokens)} tokens`,
  ]
    .filter(Boolean)
    .join(" · ");
}
