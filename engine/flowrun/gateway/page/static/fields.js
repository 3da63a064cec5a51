// A form control for each kind of JSON Schema. `read()` gives its value, or undefined to leave the input out.

import { parse } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./words.js";

const FEW = 4;
let made = 0;

const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function field(name, schema, isRequired, isMain = false) {
  const id = `field-${++made}`;
  const kinds = [schema.type ?? []].flat().filter((kind) => kind !== "null");
  const kind = kinds.length === 1 ? kinds[0] : "";
  const common = { id, required: isRequired, "aria-describedby": `${id}-hint` };
  const { control, read, hint, isGroup } = choose(schema, kind)(schema, common, isMain);
  const title = [String(schema.title ?? sentence(name)), isRequired && h("span.muted", " (required)")];
  const help = h("p.hint", { id: `${id}-hint` }, [schema.description, hint].filter(Boolean).join(" "));
  const element = isGroup
    ? h("fieldset.field", { "aria-describedby": help.id }, h("legend", title), help, control)
    : h("div.field", h("label", { for: id }, title), help, control);
  return { name, element, read };
}

function choose(schema, kind) {
  if (schema.enum) return schema.enum.length <= FEW ? radios : menu;
  if (kind === "array" && schema.items?.enum) return ticks;
  // A default that holds a line break would come back as two items.
  if (kind === "array" && schema.items?.type === "string" && !String(schema.default).includes("\n")) return lines;
  return { string: text, boolean: toggle, number: figure, integer: figure }[kind] ?? json;
}

function text(schema, common, isMain) {
  const control = h(isMain ? "textarea.main" : "textarea", { ...common, rows: isMain ? 3 : 1, dir: "auto" });
  control.value = schema.default ?? "";
  return { control, read: () => (control.value || schema.default ? control.value : undefined) };
}

function figure(schema, common) {
  const bounds = { min: schema.minimum, max: schema.maximum, step: schema.type === "integer" ? 1 : "any" };
  const control = h("input", { ...common, ...bounds, type: "number", value: schema.default });
  const read = () => (/^-?[1-9]\d*$/.test(control.value) ? parse(control.value) : control.valueAsNumber);
  return { control, read: () => (control.value ? read() : undefined) };
}

function toggle(schema, common) {
  const choices = [false, true];
  return radios({ enum: choices, default: schema.default }, common, false, (value) => (value ? "Yes" : "No"));
}

function radios(schema, { id, required }, _, label = (value) => sentence(shown(value)) || "None") {
  const inputs = schema.enum.map((value) =>
    h("input", { type: "radio", name: id, required, checked: value === schema.default }),
  );
  const control = h(
    "div.segments",
    inputs.map((input, at) => h("label", input, label(schema.enum[at]))),
  );
  return { control, isGroup: true, read: () => schema.enum[inputs.findIndex((input) => input.checked)] };
}

function menu(schema, common) {
  const options = schema.enum.map((value, at) =>
    h("option", { value: at, selected: value === schema.default }, shown(value)),
  );
  const control = h("select", common, h("option", { value: "" }, "Choose…"), options);
  return { control, read: () => schema.enum[control.value] };
}

function ticks(schema) {
  const choices = schema.items.enum;
  const inputs = choices.map((value) =>
    h("input", { type: "checkbox", checked: Boolean(schema.default?.includes(value)) }),
  );
  const control = h(
    "div.ticks",
    inputs.map((input, at) => h("label", input, shown(choices[at]))),
  );
  return { control, isGroup: true, read: () => choices.filter((_, at) => inputs[at].checked) };
}

function lines(schema, common) {
  const control = h("textarea", { ...common, rows: 2, dir: "auto" }, schema.default?.join("\n"));
  const read = () => control.value.split("\n").filter((line) => line.trim());
  return { control, hint: "One on each line.", read: () => (control.value || schema.default ? read() : undefined) };
}

export function json(schema, common) {
  const control = h(
    "textarea.code",
    { ...common, rows: 3, spellcheck: "false" },
    JSON.stringify(schema.default, null, 2),
  );
  const read = () => (control.value.trim() ? parse(control.value) : undefined);
  control.oninput = () => {
    try {
      read();
      control.setCustomValidity("");
    } catch (error) {
      control.setCustomValidity(`This must be JSON, with text in "quotes". ${error.message}`);
    }
  };
  return { control, hint: "As JSON.", read };
}
