// The panel that shows a claim's passages, highlighted in the text that the run stored of their source.

import { get, path } from "./api.js";
import { alarm, fill, h, load } from "./dom.js";
import { address, claimBadge, claimMeaning, moment } from "./words.js";

const AROUND = 20_000; // characters on each side of the passages; a whole book would be slow to lay out
const UNTIED =
  "This citation could not be tied to one statement. These are all the passages of this source that the report cites.";
const isWide = matchMedia("(min-width: 1000px)");

export class SourcePanel {
  about = h("div.about");
  source = h("div.source-text");
  element = h(
    "dialog.panel",
    { "aria-label": "Evidence", onclose: () => this.closed(), onclick: (event) => this.dismiss(event) },
    h("button.close", { "aria-label": "Close", onclick: () => this.element.close() }, "×"),
    this.about,
    this.source,
  );
  texts = new Map();

  constructor(runId, signal) {
    this.runId = runId;
    addEventListener("keydown", (event) => event.key === "Escape" && this.element.close(), { signal });
    isWide.addEventListener("change", () => this.element.close(), { signal });
  }

  /** With a `sourceId`, it opens at the claim's passage in that source. */
  showClaim(claim, opener, sourceId) {
    const checks = claim.checks.filter((check) => check !== "support");
    const notes = [
      claimMeaning(claim.status),
      checks.length > 0 && !claim.reason && `Code checked its ${new Intl.ListFormat("en").format(checks)}.`,
      claim.single_source && "It rests on a single source.",
      claim.reason && `Why: ${claim.reason}.`,
    ];
    const about = [
      claimBadge(claim.status),
      claim.status !== "quoted" && h("p.statement", { dir: "auto" }, claim.claim),
      h("p.hint", notes.filter(Boolean).join(" ")),
    ];
    const first = claim.evidence.findIndex((each) => each.source_id === sourceId);
    this.open(opener, claim.evidence, Math.max(first, 0), about);
  }

  showSource(sourceId, claims, opener, isUntied = false) {
    const cited = claims
      .filter((claim) => !claim.reason)
      .flatMap((claim) => claim.evidence)
      .filter((each) => each.source_id === sourceId);
    const passages = [...new Map(cited.map((each) => [each.start, each])).values()].sort((a, b) => a.start - b.start);
    const words = passages.length
      ? "The passages of this source that the report cites."
      : "The run read this source, and the report does not cite it.";
    this.open(opener, passages, 0, [h("span.badge.plain", "Source"), h("p.hint", isUntied ? UNTIED : words)], sourceId);
  }

  open(opener, passages, first, about, sourceId) {
    this.unmark();
    this.opener = opener;
    (opener.closest(".claim") ?? opener).classList.add("selected");
    const buttons = passages.map((_, at) =>
      h("button", { "aria-label": `Passage ${at + 1}`, onclick: () => turn(at) }, at + 1),
    );
    const turn = (to) => {
      buttons.forEach((button, at) => (button.ariaPressed = String(at === to)));
      this.showText(passages[to]?.source_id ?? sourceId, passages[to]);
    };
    fill(this.about, about, buttons.length > 1 && h("div.passages", h("span.hint", "Passages"), buttons));
    const top = opener.getBoundingClientRect().top;
    if (!this.element.open) this.element[isWide.matches ? "show" : "showModal"]();
    scrollBy(0, opener.getBoundingClientRect().top - top); // the report reflows to make room
    this.element.firstChild.focus({ preventScroll: true });
    turn(first);
  }

  async showText(sourceId, passage, around = AROUND) {
    if (!sourceId) return fill(this.source);
    await load(this.source, "the source", async () => {
      if (!this.texts.has(sourceId))
        this.texts.set(sourceId, await get(path`page/runs/${this.runId}/sources/${sourceId}`));
      const source = this.texts.get(sourceId);
      const more = () =>
        h("button.more", { onclick: () => this.showText(sourceId, passage, around * 10) }, "Show more of the source");
      return [heading(source, passage), excerpt(source.text, passage, around, more)];
    });
    const [text, mark] = [this.source.querySelector(".text"), this.source.querySelector("mark")];
    if (mark) text.scrollTop = mark.offsetTop - Math.max((text.clientHeight - mark.offsetHeight) / 2, 16);
  }

  dismiss({ target }) {
    if (target === this.element && !isWide.matches) this.element.close(); // its backdrop
  }

  closed() {
    if (this.element.open) return;
    this.unmark();
    this.opener.focus();
  }

  unmark() {
    (this.opener?.closest(".claim") ?? this.opener)?.classList.remove("selected");
  }
}

function heading({ title, location, fetched_at }, passage) {
  return h(
    "header",
    h("h2", { dir: "auto" }, title || location),
    h("p.hint", address(location), passage?.where && [" · ", h("bdi", passage.where)]),
    h("p.hint", "As stored on ", moment(fetched_at)),
  );
}

function excerpt(text, passage, around, more) {
  const start = advance(text, 0, passage?.start ?? 0);
  const end = passage ? advance(text, start, passage.end - passage.start) : 0;
  if (passage && text.slice(start, end) !== passage.quote) {
    return alarm("The passage is not in its source", "The stored text has other words where the claims file points.");
  }
  const [from, to] = [Math.max(start - around, 0), end + around];
  return h(
    "div.text",
    { tabindex: 0, dir: "auto", role: "group", "aria-label": "The source’s text" },
    from > 0 && more(),
    text.slice(from, start),
    passage && h("mark", passage.quote),
    text.slice(end, to),
    to < text.length && more(),
  );
}

/** Offsets count code points, and a JavaScript string counts UTF-16 units. */
function advance(text, at, points) {
  for (; points > 0 && at < text.length; points--) at += text.codePointAt(at) > 0xffff ? 2 : 1;
  return at;
}
