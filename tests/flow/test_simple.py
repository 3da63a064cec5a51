"""An expression gives the same result or error whether the host works it out or the sandbox does."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun import NodeError
from flowrun.flow.expressions import parse_text
from flowrun.flow.files import Where
from flowrun.flow.sandbox import Sandbox

SCALARS = st.none() | st.booleans() | st.integers() | st.integers(-2, 2) | st.floats(-9e15, 9e15) | st.text(max_size=2)
DATA = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.sampled_from(["k", "other"]), SCALARS, max_size=2)
SIGNS = st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "and", "or"])
SOURCES = st.recursive(
    st.sampled_from(["a", "b", "a.k", "b.k.k", "0", "1", "2.5", "'é'", "''", "true", "null"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, SIGNS, inner),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("(not {})".format, inner),
        st.builds("len({})".format, inner),
    ),
    max_leaves=4,
)


class Names:
    def __init__(self, sandbox, **values):
        self.sandbox, self.lookup = sandbox, values.get

    def hold(self, maker, size):
        pass

    async def outcome(self, source):
        value = parse_text(f"{{{{ {source} }}}}", Where(""), ("a", "b"), lambda _, fault: pytest.fail(fault))
        try:
            return json.dumps(await value.evaluate(self))
        except NodeError:
            return "failed"


@pytest.fixture(scope="module")
def sandbox():
    yield (sandbox := Sandbox())
    asyncio.run(sandbox.aclose())


@settings(max_examples=600)
@given(SOURCES, DATA, DATA)
def test_the_host_agrees_with_the_sandbox(sandbox, source, a, b):
    names = Names(sandbox, a=a, b=b)
    assert asyncio.run(names.outcome(source)) == asyncio.run(names.outcome(f"[{source}][0]"))


@pytest.mark.parametrize(
    ("source", "result"),
    [("a.k + 1 < 3 and not b", "true"), ("b or a", '{"k": 1}'), ("len(a) * 2 if b == '' else 0", "2")],
)
def test_a_usual_condition_needs_no_sandbox(source, result):
    assert asyncio.run(Names(None, a={"k": 1}, b="").outcome(source)) == result
