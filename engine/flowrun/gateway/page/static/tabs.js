// Tabs, with the arrow keys. Each is `{name, content, count, onShow}`.

import { fill, h } from "./dom.js";

export class Tabs {
  list = h("div.tabs", { role: "tablist", onkeydown: (event) => this.move(event) });
  panel = h("div.tab-panel", { role: "tabpanel", id: "tab-panel" });
  element = h("div", this.list, this.panel);

  /** The first is shown, unless the reader has chosen one that is still there. */
  set(tabs) {
    const hadFocus = this.list.contains(document.activeElement);
    this.tabs = tabs;
    fill(
      this.list,
      tabs.map(({ name, count }, at) =>
        h(
          "button",
          { role: "tab", id: `tab-${at}`, "aria-controls": this.panel.id, onclick: () => this.choose(at) },
          name,
          count > 0 && h("span.count", count),
        ),
      ),
    );
    const chosen = tabs.findIndex((tab) => tab.name === this.chosen);
    this.select(Math.max(chosen, 0));
    if (hadFocus) this.list.children[this.at].focus();
  }

  choose(at) {
    this.chosen = this.tabs[at].name;
    this.select(at);
    this.list.children[at].focus();
  }

  select(at) {
    this.at = at;
    [...this.list.children].forEach((button, each) => {
      button.ariaSelected = String(each === at);
      button.tabIndex = each === at ? 0 : -1;
    });
    this.panel.setAttribute("aria-labelledby", `tab-${at}`);
    if (this.panel.firstChild === this.tabs[at].content) return;
    fill(this.panel, this.tabs[at].content);
    this.tabs[at].onShow?.();
  }

  move(event) {
    const to = { ArrowLeft: this.at - 1, ArrowRight: this.at + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.choose((to + this.tabs.length) % this.tabs.length);
  }
}
