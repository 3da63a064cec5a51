"""Drives LangGraph on SQLite, syncing each step, in its own environment: STEPS BYTES_A_STEP. Prints one JSON line."""

import json
import secrets
import sys
import time
from typing import Annotated, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

STEPS, SIZE = map(int, sys.argv[1:])


class Counting(TypedDict):
    count: int


class Growing(Counting):
    # The channel that stores only what a step adds: LangGraph's best for this.
    texts: Annotated[list, DeltaChannel(lambda texts, writes: [*texts, *(text for each in writes for text in each)])]


def step(state):
    return {"count": state["count"] + 1} | ({"texts": [secrets.token_hex(SIZE // 2)]} if SIZE else {})


graph = StateGraph(Growing if SIZE else Counting).add_node("step", step).add_edge(START, "step")
graph.add_conditional_edges("step", lambda state: END if state["count"] == STEPS else "step")
with SqliteSaver.from_conn_string("steps.db") as saver:
    compiled, started = graph.compile(checkpointer=saver), time.perf_counter()
    options = {"configurable": {"thread_id": "1"}, "recursion_limit": STEPS + 1}
    state = compiled.invoke({"count": 0}, options, durability="sync")
    seconds = time.perf_counter() - started
assert state["count"] == STEPS == len(state.get("texts", range(STEPS)))
print(json.dumps({"seconds": seconds}))
