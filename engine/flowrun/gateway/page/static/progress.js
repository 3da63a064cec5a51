// What the ledger shows as it grows: the figures, the flow's graph, and the latest steps.

import { get, path } from "./api.js";
import { build, fill, h, load } from "./dom.js";
import { count, duration, money, number, sentence } from "./words.js";

const SCALE = 0.8;
const STEPS_KEPT = 200;
const STEP_NAMES = {
  stage: "Stage",
  model: "Model",
  tool: "Tool",
  file: "File",
  message: "Message",
  answer: "Answered",
  warning: "Warning",
  failure: "Failed",
};

export class Progress {
  figures = h("dl.figures");
  canvas = h("div.canvas", { tabindex: 0, role: "group", "aria-label": "The flow’s graph" });
  steps = h("ol.steps", { tabindex: 0, "aria-label": "Latest steps" });
  element = h(
    "div.progress",
    h(
      "section.card",
      this.canvas,
      h("p.hint", "Blue is the latest work, and green earlier work. Nodes that only compute stay unlit."),
    ),
    h("section.card", h("h2", "Latest steps"), this.steps),
  );
  boxes = new Map(); // FLOW/NODE -> its boxes, each with those around it
  records = []; // not yet painted on the graph
  sources = new Set();
  tokens = 0;
  cost = 0;

  constructor(runId, signal) {
    const graph = async () => this.draw((await get(path`page/runs/${runId}/graph`)).svg);
    load(this.canvas, "the graph", graph).then(() => this.paint());
    const clock = setInterval(() => {
      if (signal.aborted) clearInterval(clock);
      else if (this.run?.going) this.showFigures();
    }, 1000);
  }

  draw([tag, attributes, ...children]) {
    // The policy allows no style element, so the drawing's own rules become a sheet.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(children.find((child) => child[0] === "style")[2]);
    document.adoptedStyleSheets = [sheet];
    this.svg = build([tag, attributes, ...children.filter((child) => child[0] !== "style")]);
    for (const box of this.svg.querySelectorAll("[data-node]")) {
      const chain = [];
      for (let group = box.parentNode; group !== this.svg; group = group.parentNode) {
        if (group.firstElementChild.dataset.node) chain.push(group.firstElementChild);
      }
      this.boxes.set(box.dataset.node, [...(this.boxes.get(box.dataset.node) ?? []), chain]);
    }
    this.svg.style.width = `${attributes.width * SCALE}px`;
    return this.svg;
  }

  update(run) {
    this.run = run;
    this.setClock(run.seconds);
    this.paint();
  }

  /** Records come late, so while the run goes, the earliest start that any of them implies is the best. */
  setClock(seconds) {
    this.began = Math.min(performance.now() - seconds * 1000, this.wasGoing ? this.began : Infinity);
    this.wasGoing = this.run.going;
  }

  see(record) {
    const { effect, result, usage } = record;
    if (effect.type === "stage") this.stage = effect.label;
    if (effect.type === "tool" && result.source) this.sources.add(result.source.id);
    if (usage) {
      this.tokens += usage.input_tokens + usage.output_tokens;
      this.cost = this.cost === null || usage.cost === null ? null : this.cost + usage.cost;
    }
    if (effect.type in STEP_NAMES) this.steps.prepend(step(record));
    this.steps.children[STEPS_KEPT]?.remove();
    this.setClock(record.at);
    this.latest = { node: record.node_id, place: record.step_id, isFailure: effect.type === "failure" };
    this.records.push(this.latest);
    this.frame ??= requestAnimationFrame(() => this.paint());
  }

  /** A subflow that is called twice is drawn twice; the place names the callers, and so tells which is meant. */
  chainOf({ node, place }) {
    const callers = new Set(place.split(/[/[#~:]/));
    const chains = this.boxes.get(node) ?? [];
    return (
      chains.find((chain) => chain.every((box) => callers.has(box.dataset.node.split("/").pop()))) ?? chains[0] ?? []
    );
  }

  paint() {
    this.frame = null;
    this.showFigures();
    if (!this.svg) return;
    for (const record of this.records.splice(0)) {
      const chain = this.chainOf(record);
      for (const box of chain) box.classList.add("reached");
      if (record.isFailure) chain[0]?.classList.add("outlived");
    }
    for (const box of this.svg.querySelectorAll("[data-state]")) delete box.dataset.state;
    const { waiting, going } = this.run;
    const here = waiting ?? (going && this.latest);
    for (const box of here ? this.chainOf(here) : []) box.dataset.state = waiting ? "waiting" : "active";
    this.reveal();
  }

  /** Keeps the work in view, unless the reader is looking about. */
  reveal() {
    const box = [...this.canvas.querySelectorAll("[data-state]")].pop();
    if (this.canvas.matches(":hover, :focus")) return;
    const frame = this.canvas.getBoundingClientRect();
    const { x, y, width } = (box ?? this.svg ?? this.canvas).getBoundingClientRect();
    this.canvas.scrollBy({
      left: x + width / 2 - frame.x - frame.width / 2,
      top: box ? y - frame.y - frame.height / 3 : 0,
    });
  }

  showFigures() {
    const { going, status, usage, sources, seconds } = this.run;
    const figures = {
      Stage: status !== "completed" && this.stage && sentence(this.stage),
      Sources: number(going ? this.sources.size : sources),
      Tokens: number(going ? this.tokens : usage.input_tokens + usage.output_tokens),
      Cost: money(going ? this.cost : usage.cost),
      Time: duration(status === "running" ? (performance.now() - this.began) / 1000 : seconds),
    };
    fill(
      this.figures,
      Object.entries(figures).map(([name, value]) => value && h("div", h("dt", name), h("dd", value))),
    );
  }
}

function step(record) {
  const { effect, result, status, at } = record;
  const isAmiss = status === "failed" || effect.type === "warning";
  return h(
    "li",
    { "data-kind": isAmiss ? "amiss" : effect.type },
    h("span.kind", effect.type === "tool" && result.source ? "Read" : STEP_NAMES[effect.type]),
    h("span.grow", { dir: "auto" }, describe(record)),
    h("span.at", duration(at)),
  );
}

function describe({ effect: { type, label }, result, usage, node_id }) {
  if (type === "tool" && result.source) return result.source.title || result.source.location;
  const node = node_id.split("/").pop();
  if (type === "model") return usage ? `${node} · ${count(usage.input_tokens + usage.output_tokens, "token")}` : node;
  if (type === "file" && label.length > 24) return `…${label.slice(-20)}`;
  if (type === "stage") return sentence(label);
  return type === "message" ? result : label;
}
