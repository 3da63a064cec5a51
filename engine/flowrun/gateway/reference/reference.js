const form = document.querySelector("form");

async function show(token) {
  const reply = await fetch("openapi.json", { headers: { Authorization: `Bearer ${token}` } });
  form.hidden = reply.ok;
  if (!reply.ok) return;
  const ui = SwaggerUIBundle({
    spec: await reply.json(),
    dom_id: "#reference",
    validatorUrl: null,
    onComplete: () => ui.preauthorizeApiKey("HTTPBearer", token),
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show(form.token.value.trim());
});

// From the link, or from the web page if this tab came from there.
const linked = new URLSearchParams(location.hash.slice(1)).get("token") ?? sessionStorage.getItem("token");
history.replaceState(null, "", location.pathname);
if (linked) show(linked);
else form.hidden = false;
