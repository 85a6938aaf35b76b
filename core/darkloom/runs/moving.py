"""Changing where a run is trained."""

import msgspec
from msgspec.structs import replace

from darkloom.errors import FileError
from darkloom.files import write_bytes
from darkloom.kernels.devices import card_of
from darkloom.runs.folder import Run
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Request


def change_device(run: Run, device: str) -> None:
    """For this resume and later ones. A checkpoint is the same on every device."""
    card_of(device)
    if RunMonitor(run).state.is_active:
        raise FileError(run.folder, "is being trained already.")
    request = run.request()
    if device != request.settings.device:
        moved = replace(request, settings=replace(request.settings, device=device))
        write_bytes(run.request_file, encode_request(moved))


def encode_request(request: Request) -> bytes:
    return msgspec.json.format(msgspec.json.encode(request))
