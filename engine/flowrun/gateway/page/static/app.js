// Takes the token out of the address bar, and shows the view that the rest of the address names.

import { token } from "./api.js";
import { fill, h } from "./dom.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import { startView } from "./start.js";

const main = document.querySelector("main");
let leaving = new AbortController();

/** `view(signal)` gives the content. The signal tells it when the reader has gone elsewhere. */
function show(title, section, view) {
  leaving.abort();
  leaving = new AbortController();
  document.title = `${title} · flowrun`;
  for (const link of document.querySelectorAll(".bar nav a")) link.ariaCurrent = link.hash === section ? "page" : null;
  fill(main, view(leaving.signal));
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function route() {
  if (location.hash.startsWith("#token=")) {
    const given = location.hash;
    history.replaceState(null, "", location.pathname);
    return signIn(given);
  }
  const [, section, name] = location.hash.split("/");
  if (!token.get()) askForToken(false);
  else if (section === "runs" && name) show("Run", "#/runs", (signal) => runView(name, signal));
  else if (section === "runs") show("Runs", "#/runs", runsView);
  else show("New run", "#/", startView);
}

/** With the token, or the whole link that holds it. */
function signIn(typed) {
  const inLink = typed.includes("#token=") && new URLSearchParams(typed.split("#")[1]).get("token");
  const given = (inLink || typed).trim();
  if (!/^[ -~]+$/.test(given)) return askForToken(true);
  token.set(given);
  route();
}

function askForToken(wasRefused) {
  token.forget();
  const input = h("input", { id: "token", type: "password", required: true, autofocus: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(input.value);
  };
  show("Sign in", null, () =>
    h(
      "form.card.gate",
      { onsubmit },
      h("h1", "This server needs its token"),
      h("p.muted", "Open the link that ", h("code", "flowrun serve"), " printed, or paste it here."),
      wasRefused && h("p.notice.bad", { role: "alert" }, "The server did not accept that token."),
      h("label", { for: "token" }, "Token or link"),
      input,
      h("button.primary", "Continue"),
    ),
  );
}

addEventListener("hashchange", route);
addEventListener("refused", () => askForToken(true));
route();
