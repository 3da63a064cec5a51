"""The bundles as MCP tools, over standard input and output."""

import base64
import contextlib
import json
import logging
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from flowrun import __version__
from flowrun.errors import FlowrunError, UsageError
from flowrun.flow.model import Flow
from flowrun.gateway.joining import join
from flowrun.gateway.service import Service, input_schema
from flowrun.gateway.views import RunView, find_artifact, view_run

logger = logging.getLogger("flowrun.gateway")

Context = ServerRequestContext[Any]

_FILES = "flowrun://runs/"
# A run that is queued or interrupted may have lost its process, and this one takes up no run unasked.
_RESUMABLE = ("paused", "failed", "interrupted", "queued")
_REPORTED = ("stage", "model", "tool", "message", "file")
RESUME = types.Tool(
    name="flowrun_resume",
    description="Go on with a run that waits for an answer, was paused or has failed; or fetch a finished one.",
    input_schema={
        "type": "object",
        "properties": {"run_id": {"type": "string"}, "answer": {"description": "Only for a run that waits for one."}},
        "required": ["run_id"],
    },
)


async def serve(service: Service) -> None:
    """Until the client closes the stream. It takes up no run but those that it is asked for."""
    face = _Tools(service)
    server = Server(
        "flowrun",
        version=__version__,
        on_list_tools=face.list_tools,
        on_call_tool=face.call_tool,
        on_list_resources=face.list_resources,
        on_read_resource=face.read_resource,
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


class _Tools:
    def __init__(self, service: Service) -> None:
        self._service, self._queue = service, service.engine.queue

    def _offers_folders(self, flow: Flow) -> bool:
        return len(self._service.offer.docs) > 1 and "docs" not in flow.inputs

    async def list_tools(self, _: Context, __: object) -> types.ListToolsResult:
        tools = []
        for listing in await self._service.latest():
            try:
                flow = (await self._service.engine.load(listing)).program.root
            except UsageError as error:
                logger.warning("%s is left out: %s", listing.name, error)
                continue
            schema = input_schema(flow)
            if self._offers_folders(flow):
                folders = {"type": "array", "items": {"enum": list(self._service.offer.docs)}}
                schema["properties"]["docs"] = folders | {"description": "The folders to read. By default, all."}
            tools.append(types.Tool(name=listing.id, description=flow.description, input_schema=schema))
        return types.ListToolsResult(tools=[*tools, RESUME])

    async def call_tool(self, context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = dict(call.arguments or {})
        try:
            if call.name == RESUME.name:
                run_id = (await self._service.run(str(arguments.get("run_id")))).id
                await self._attend(context, run_id, arguments.get("answer"), _RESUMABLE)
                return _result(await view_run(self._service, run_id))
            listing = await self._service.find(call.name)
            flow = (await self._service.engine.load(listing)).program.root
            docs = arguments.pop("docs", None) if self._offers_folders(flow) else None
            if docs is not None and not (isinstance(docs, list) and all(isinstance(name, str) for name in docs)):
                raise UsageError("docs must be a list of the offered folders' names")
            ticket = await join(self._service, listing, arguments, docs, "mcp")
            await self._attend(context, ticket.run_id, None, ("paused",))
            return _result(await ticket.collect())
        except FlowrunError as error:
            return types.CallToolResult(content=[_text(self._service.discreet(str(error)))], is_error=True)

    async def _attend(self, context: Context, run_id: str, answer: Any, resumable: tuple[str, ...]) -> None:
        """A call that is cancelled pauses its run. So nothing more is spent, and the same call goes on from there."""
        try:
            if answer is not None or (await self._service.run(run_id)).status in resumable:
                await self._queue.proceed(run_id, answer)
            await context.session.report_progress(0, message=f"run {run_id}")
            async for entry in self._queue.follow(run_id):
                if entry.kind in _REPORTED:
                    await context.session.report_progress(entry.seq, message=f"{entry.kind}: {entry.label[:200]}")
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True), contextlib.suppress(FlowrunError):
                await self._queue.stop(run_id, "paused")
            raise

    async def list_resources(self, _: Context, __: object) -> types.ListResourcesResult:
        """A run's files are linked from its result, and not listed."""
        return types.ListResourcesResult(resources=[])

    async def read_resource(self, _: Context, asked: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        run_id, _slash, artifact_id = asked.uri.removeprefix(_FILES).partition("/")
        try:
            artifact = await find_artifact(self._service, run_id, artifact_id)
        except UsageError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        data, kind = await self._service.engine.store.blob(artifact_id), artifact.content_type
        if kind.startswith("text/") or kind == "application/json":
            text = types.TextResourceContents(uri=asked.uri, mime_type=kind, text=data.decode())
            return types.ReadResourceResult(contents=[text])
        blob = types.BlobResourceContents(uri=asked.uri, mime_type=kind, blob=base64.b64encode(data).decode())
        return types.ReadResourceResult(contents=[blob])


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)


def _result(run: RunView) -> types.CallToolResult:
    again = f'Call {RESUME.name} with run_id "{run.run_id}"'
    if run.status == "completed":
        response = run.output.get("response")
        text = response if isinstance(response, str) else json.dumps(run.output, ensure_ascii=False)
    elif run.waiting:
        question = json.dumps(run.waiting, ensure_ascii=False)
        text = f"The run waits for the user's answer to {question}. {again} and that answer."
    elif run.status == "cancelled":
        text = "The run was cancelled."
    else:
        state = f"failed: {run.error}" if run.error else f"is {run.status}"
        text = f"The run {state}. {again} to go on."
    links = [
        types.ResourceLink(
            name=file.filename,
            uri=f"{_FILES}{run.run_id}/{file.artifact_id}",
            mime_type=file.content_type,
            size=file.size_bytes,
        )
        for file in run.artifacts
    ]
    facts = {name: getattr(run, name) for name in ("run_id", "status", "output", "error", "waiting", "warnings")}
    return types.CallToolResult(
        content=[_text(text), *links],
        structured_content=facts | {"usage": vars(run.usage)},
        is_error=run.status not in ("completed", "waiting") or run.output.get("success") is False,
    )
