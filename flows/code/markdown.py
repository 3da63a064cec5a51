"""Turns an outline into sections of Markdown.

An entry is a section or a list of them. Beside its heading and role, a section may have `text`, `paragraphs` (lists of
sentences), `items` (a bullet each) and `rows` (a table, header first). A sentence is a text, or `text` and `passages`.
Other keys pass through. A `record`, such as code that was run, claims nothing, and is printed unaudited.
"""

ENDINGS = (".", "!", "?", "。", "！", "？", ":")


def sentence(given):
    if isinstance(given, str):
        return " ".join(given.split())
    text = " ".join(given["text"].split())
    if text and not text.rstrip("\"'”’)*").endswith(ENDINGS):
        text += "."
    return text if not text or "src_" in text else text + " " + "".join([f"[{each}]" for each in given["passages"]])


def distinct(sentences):
    return list({text: True for text in map(sentence, sentences or []) if text})


def table(rows):
    lines = distinct(["| " + " | ".join([sentence(cell).replace("|", "/") for cell in row]) + " |" for row in rows])
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]]) if len(lines) > 1 else ""


def section(given):
    blocks = [
        given.get("text") or "",
        *[" ".join(distinct(each)) for each in given.get("paragraphs") or []],
        "\n".join(["- " + each for each in distinct(given.get("items"))]),
        table(given.get("rows") or []),
    ]
    kept = {key: value for key, value in given.items() if key not in ("paragraphs", "items", "rows")}
    return dict(kept, text="\n\n".join([block for block in blocks if block]))


def main(outline):
    entries = [each for entry in outline for each in (entry if isinstance(entry, list) else [entry])]
    return {"sections": [section(each) for each in entries]}
