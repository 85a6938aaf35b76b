"""Posting each event as JSON."""

import base64
from dataclasses import replace
from urllib.parse import unquote_to_bytes

import requests

from darkloom.addresses import Address
from darkloom.stations.outputs.delivery import (
    TOO_SLOW,
    UNREACHABLE,
    UNTRUSTED,
    WRONG_PASSWORD,
    NotDelivered,
)
from darkloom.stations.station import WEBHOOK_SCHEMES

TIMEOUTS_S = (5, 10)  # To connect, and for the answer.
REFUSALS = (400, 409, 413, 415, 422)
"""These are about one event. Any other answer may be mended at the receiver, so all events wait."""


class WebhookReceiver:
    def __init__(self, address: str) -> None:
        parts = Address.parse(address, WEBHOOK_SCHEMES)
        self.name, self._url = parts.name, replace(parts, login="").whole
        user, _, password = map(unquote_to_bytes, parts.login.partition(":"))
        basic = b"Basic " + base64.b64encode(user + b":" + password)
        self._authorization = basic if user else b"Bearer " + password if password else b""

    def send(self, event_id: str, body: bytes) -> None:
        headers = {"Content-Type": "application/json", "Idempotency-Key": event_id}
        try:
            # A redirect would turn the POST into a GET, and lead where the user has not agreed to.
            with requests.post(
                self._url,
                body,
                headers=headers,
                auth=self._authorise,
                timeout=TIMEOUTS_S,
                allow_redirects=False,
                stream=True,
            ) as answer:
                status = answer.status_code
        # Their messages quote the address.
        except requests.exceptions.SSLError:
            raise NotDelivered(UNTRUSTED) from None
        except requests.Timeout:
            raise NotDelivered(TOO_SLOW) from None
        except (OSError, ValueError):
            raise NotDelivered(UNREACHABLE) from None
        if not 200 <= status < 300:
            raise NotDelivered(_problem(status), is_refusal=status in REFUSALS)

    def problem(self) -> str:
        return ""

    def close(self) -> None:
        pass

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Without an `auth`, requests would send a password from ~/.netrc."""
        if self._authorization:
            request.headers["Authorization"] = self._authorization.decode("latin-1")
        return request


def _problem(status: int) -> str:
    if 300 <= status < 400:
        return f"answers {status}, a redirect, which is not followed"
    return WRONG_PASSWORD if status in (401, 403) else f"answers {status}"
