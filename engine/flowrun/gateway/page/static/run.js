// One run: how it stands, what can be done to it, and what it has made.

import { command, get, path } from "./api.js";
import { alarm, attempt, fill, h, load } from "./dom.js";
import { follow } from "./follow.js";
import { Progress } from "./progress.js";
import { questionForm } from "./question.js";
import { resultTabs } from "./results.js";
import { SourcePanel } from "./source.js";
import { Tabs } from "./tabs.js";
import { moment, runBadge } from "./words.js";

export function runView(runId, signal) {
  const view = h("div");
  load(view, "the run", async () => new RunView(await get(path`gateway/runs/${runId}`), signal).element);
  return view;
}

class RunView {
  state = h("span", { role: "status" });
  actions = h("div.actions");
  problems = h("div");
  notice = h("div");
  offline = h("p.offline", { role: "status", hidden: true }, "Connection lost. Reconnecting…");
  tabs = new Tabs();

  constructor(run, signal) {
    const title = run.title || run.bundle_id;
    if (!signal.aborted) document.title = `${title} · flowrun`;
    this.progress = new Progress(run.run_id, signal);
    this.panel = new SourcePanel(run.run_id, signal);
    const facts = [`${run.bundle_id} ${run.bundle_version}`, moment(run.created_at), h("code", run.run_id)];
    this.element = h(
      "div.run",
      h(
        "div.body",
        h(
          "header.head",
          h(
            "div.grow",
            h("h1", { dir: "auto" }, title),
            h(
              "p.facts",
              this.state,
              facts.map((each) => h("span", each)),
            ),
          ),
          this.actions,
        ),
        this.progress.figures,
        this.problems,
        this.notice,
        this.tabs.element,
      ),
      this.panel.element,
      this.offline,
    );
    this.show(run);
    this.refresh = follow(run.run_id, signal, {
      onRun: (run) => this.show(run),
      onRecord: (record) => this.progress.see(record),
      onConnection: (isUp) => (this.offline.hidden = isUp),
    });
  }

  /** Only a change of state redraws, so that a half-typed answer stays. */
  show(run) {
    const key = JSON.stringify([run.status, run.going, run.waiting?.place, run.error]);
    this.run = run;
    if (key === this.key) return;
    this.key = key;
    const hadFocus = [this.actions, this.notice].some((part) => part.contains(document.activeElement));
    fill(this.state, runBadge(run.status));
    fill(this.actions, this.buttons(run));
    fill(
      this.notice,
      run.error && alarm("The run failed", run.error),
      run.waiting && questionForm(run.waiting, (answer) => this.send("resume", { answer, place: run.waiting.place })),
    );
    this.progress.update(run);
    this.showTabs(run);
    const control = this.notice.querySelector("button, textarea") ?? this.actions.firstChild;
    if (hadFocus) (control ?? this.element.closest("main")).focus();
  }

  showTabs(run) {
    const progress = { name: "Progress", content: this.progress.element, onShow: () => this.progress.reveal() };
    const results = resultTabs(run, this.panel);
    this.tabs.set(run.status === "completed" ? [...results, progress] : [progress, ...results]);
  }

  buttons({ status, going }) {
    const button = (label, type, look = "") => {
      const onclick = ({ target }) =>
        attempt(target, this.problems, `Could not ${type} the run`, () => this.send(type));
      return h(`button${look}`, { onclick }, label);
    };
    const isStopped = !going && !["completed", "waiting"].includes(status);
    return [
      going && button("Pause", "pause"),
      isStopped && button(status === "failed" ? "Try again" : "Resume", "resume", ".primary"),
      !["completed", "failed", "cancelled"].includes(status) && button("Cancel", "cancel"),
    ];
  }

  async send(type, payload) {
    try {
      await command(this.run.run_id, type, payload);
    } finally {
      this.refresh();
    }
  }
}
