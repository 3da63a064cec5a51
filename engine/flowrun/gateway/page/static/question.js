// What a waiting run asks: a question, with or without choices, or an output to review.

import { attempt, h } from "./dom.js";
import { json } from "./fields.js";

export function questionForm(question, send) {
  const problems = h("div");
  const give = (button, answer) => attempt(button, problems, "The answer was not taken", () => send(answer));
  const isReview = "value" in question;
  const typed = isReview ? review(question.value) : question.free_text !== false && text();
  const submit = h("button.primary", isReview ? "Approve and continue" : "Send answer");
  const onsubmit = (event) => {
    event.preventDefault();
    give(submit, typed.read());
  };
  const choices = (question.choices ?? []).map((choice) =>
    h("button", { type: "button", onclick: ({ target }) => give(target, choice) }, String(choice)),
  );
  return h(
    "form.notice.warn.question",
    { onsubmit, "aria-labelledby": "question" },
    h("p.verbatim", { id: "question", dir: "auto", role: "alert" }, String(question.prompt)),
    isReview && h("p.hint", "You may edit it first. The run goes on with what stands here."),
    choices.length > 0 && h("div.actions", choices),
    typed && [typed.control, h("div.actions", submit)],
    problems,
  );
}

const review = (value) => json({ default: value }, { required: true, "aria-label": "The output under review" });

function text() {
  const control = h("textarea", {
    rows: 2,
    required: true,
    dir: "auto",
    "aria-label": "Your answer",
    placeholder: "Your answer",
  });
  return { control, read: () => control.value };
}
