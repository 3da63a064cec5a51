"""Routes on bundles."""

import asyncio
import json
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response, UploadFile

from flowrun.api.catalog import catalog
from flowrun.bundle import Bundle
from flowrun.bundle.archive import MAX_BYTES
from flowrun.bundle.shelf import Listing
from flowrun.errors import UsageError
from flowrun.gateway.http import Json, Served, download
from flowrun.gateway.service import Entrypoint, NotFound, Service, input_schema
from flowrun.hints import suggest
from flowrun.workers import WorkerError

router = APIRouter(prefix="/api/gateway", tags=["bundles"])

_UPLOAD = "the upload"
_VALIDATION_SECONDS = 60


@dataclass
class BundleView:
    bundle_id: str
    bundle_version: str
    bundle_ref: str
    sha256: str
    shipped: bool
    default_entrypoint: str
    entrypoints: list[Entrypoint]


@dataclass
class BundleDetail(BundleView):
    versions: list[str]
    flows: list[str]
    metadata: dict[str, Any]


@dataclass
class Bundles:
    items: list[BundleView]


@dataclass
class Inputs:
    bundle_id: str
    bundle_version: str
    flow_id: str
    description: str
    input_schema: dict[str, Any]


async def _named(service: Served, bundle_id: str, bundle_version: Annotated[str | None, Query()] = None) -> Listing:
    return await service.find(bundle_id, bundle_version)


Named = Annotated[Listing, Depends(_named)]


async def _view(service: Service, listing: Listing) -> BundleView:
    entries = await service.entrypoints(listing)
    default = entries[0].flow_id
    return BundleView(listing.id, listing.version, listing.name, listing.sha256, listing.shipped, default, entries)


@router.get("/offer")
async def get_offer(service: Served) -> Json:
    """What the operator offers: the names of folders, the search backends, the model and the caps."""
    model = {"provider": service.engine.settings.provider, "model": service.engine.settings.model}
    return Json(vars(service.offer) | {"docs": list(service.offer.docs)} | model)


@router.get("/bundles", response_model=Bundles)
async def list_bundles(service: Served, all_versions: bool = False) -> Json:
    """The latest release of each bundle, or every version."""
    listings = await (service.engine.bundles() if all_versions else service.latest())
    return Json(Bundles([await _view(service, listing) for listing in listings]))


@router.post("/bundles/upload", response_model=BundleView, max_body_size=MAX_BYTES)
async def upload_bundle(service: Served, file: UploadFile) -> Json:
    """Validate and install a .flow file, which can be run at once. Other bytes under a known version get 409."""
    data = await file.read()
    try:
        faults = await service.engine.host.workers.run(_faults_in, data, timeout=_VALIDATION_SECONDS)
    except WorkerError as error:
        faults = f"{_UPLOAD} could not be validated: {error}"
    if faults:
        raise UsageError(faults)
    bundle = await asyncio.to_thread(Bundle.open, data, _UPLOAD)
    await service.engine.shelf.install(bundle)
    return Json(await _view(service, await service.find(bundle.name)))


def _faults_in(data: bytes) -> str:
    """Runs in a child process, which can be killed if a bundle takes too long."""
    try:
        bundle = Bundle.open(data, _UPLOAD)
        for entry in ("", *(each["flow_id"] for each in bundle.entrypoints[1:])):
            bundle.load(catalog(), entry)
    except UsageError as error:
        return str(error)
    return ""


@router.get("/bundles/{bundle_id}", response_model=BundleDetail)
async def get_bundle(service: Served, listing: Named) -> Json:
    """`bundle_id` is an id, `id@version` or a sha256."""
    bundle, view = await service.engine.shelf.open(listing), await _view(service, listing)
    versions = [each.version for each in await service.engine.bundles() if each.id == listing.id]
    return Json(BundleDetail(**vars(view), versions=versions, flows=list(bundle.flows), metadata=bundle.metadata))


@router.get("/bundles/{bundle_id}/download", response_class=Response)
async def download_bundle(service: Served, listing: Named) -> Response:
    return download((await service.engine.shelf.open(listing)).data, f"{listing.name}.flow", "application/zip")


@router.get("/bundles/{bundle_id}/flows/{flow_id}")
async def get_flow(service: Served, listing: Named, flow_id: str) -> Json:
    """A flow's JSON, as it was written."""
    bundle = (await service.engine.load(listing)).bundle
    if flow_id not in bundle.flows:
        raise NotFound(f'{bundle.name} has no flow "{flow_id}"; {suggest(flow_id, bundle.flows)}')
    try:
        flow = await asyncio.to_thread(json.loads, bundle.files[bundle.flows[flow_id]])
    except (ValueError, RecursionError):  # no entry point calls it, so it was never validated
        raise UsageError(f'the flow "{flow_id}" of {bundle.name} is not valid JSON') from None
    return Json({"bundle_id": bundle.id, "bundle_version": bundle.version, "flow_id": flow_id, "flow": flow})


@router.get("/bundles/{bundle_id}/flows/{flow_id}/input_schema", response_model=Inputs)
async def get_input_schema(service: Served, listing: Named, flow_id: str) -> Json:
    """An entry point's inputs, as a JSON Schema for `input_data`."""
    flow = (await service.engine.load(listing, await service.entry(listing, flow_id))).program.root
    return Json(Inputs(listing.id, listing.version, flow_id, flow.description, input_schema(flow)))
