"""The tool that runs a model's Python in the sandbox, and keeps the result as a source."""

import hashlib
import re
from dataclasses import replace
from typing import Annotated

from flowrun.errors import NodeError
from flowrun.evidence.readers.blocks import Block, Content
from flowrun.evidence.readers.cutter import cut
from flowrun.evidence.source import Document
from flowrun.flow.data import as_text, plain
from flowrun.flow.sandbox import CodeError
from flowrun.tools.declare import Reach, Reading, ToolResult, tool

MAX_CODE = 20_000
MAX_OUTPUT = 5_000

_TITLE = "Calculation by the model's own code, not an observation"
_TYPED_SHOWN = 12
_NUMBER = re.compile(r"\d(?:_?\d)*(?:\.\d+)?(?:e[-+]?\d+)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")


@tool(stores=True)
async def run_python(
    reach: Reach, *, code: Annotated[str, "A whole program. It must print its results, each with a label."]
) -> ToolResult:
    """Run Python to calculate, enumerate or simulate. What it prints becomes passages that can be cited.

    A result is evidence of the calculation alone. Figures that you type into the code need sources of their own.

    This is a small Python. It has math, statistics, decimal, itertools, functools, collections, bisect, dataclasses,
    datetime, re, json, csv and random (call random.seed first). It lacks numpy, pandas, sympy and all other packages;
    fractions, heapq, operator and string; yield and del; and files, network, input and the clock. Nothing is kept
    between calls. A call has 3 seconds, 256 MB, a recursion depth under 1,000, and 5,000 characters of output.
    """
    # What goes wrong here is the model's to mend, and no loss to the report, so it is an answer and not an error.
    if len(code) > MAX_CODE:
        return ToolResult(f"The code is over {MAX_CODE:,} characters long. Shorten it.")
    try:
        value, printed = await reach.sandbox.execute(code, {})
        output = (printed + as_text(plain(value)[0])).strip()
    except NodeError as error:
        line = f" at line {error.line}" if isinstance(error, CodeError) and error.line else ""
        return ToolResult(f"The code failed{line}: {error}")
    if not output:
        return ToolResult("The code printed nothing. Print its results.")
    if len(output) > MAX_OUTPUT:
        return ToolResult(f"The output is over {MAX_OUTPUT:,} characters. Print less. It began:\n{output[:500]}")
    shown, given = _figures(_THOUSANDS.sub("", output)), _figures(code) | _figures(_THOUSANDS.sub("", code))
    typed = [text for value, text in shown.items() if value in given]
    if typed and len(typed) == len(shown):
        return ToolResult(
            "This cannot be cited, since every figure in it was typed into the code. Print the result without its "
            f"inputs, and do not type in the result that you expect.\n{output}"
        )
    name = f"calculation-{hashlib.sha256(code.encode()).hexdigest()[:8]}.py"
    return ToolResult(reading=Reading(_document(code, output, typed), name, "calculation"))


def _figures(text: str) -> dict[float, str]:
    """By value. A lone digit is left out, since nearly any program holds it."""
    return {float(number): number for number in _NUMBER.findall(text) if len(number) > 1}


def _document(code: str, output: str, typed: list[str]) -> Document:
    """The code is kept, but lies outside every passage, so that no statement can rest on it.

    Figures that the output only repeats are named in each passage's heading, which judge and reader both see.
    """
    document = cut(Content([Block("code", output)]), _TITLE)
    listed = ", ".join(typed[:_TYPED_SHOWN]) + (", …" if typed[_TYPED_SHOWN:] else "")
    heading = f"Typed into the code, not computed: {listed}" if typed else ""
    spans = tuple(replace(span, heading=heading) for span in document.spans)
    return replace(document, text=f"{document.text}\n\nThe code that printed this:\n\n{code}", spans=spans)
