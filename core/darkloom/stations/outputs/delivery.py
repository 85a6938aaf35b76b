"""Taking an outbox's events to their receiver, at least once and in order, on a thread."""

import threading
import time
from typing import NamedTuple, Protocol

from darkloom.stations.events import Event
from darkloom.stations.outputs.outbox import Letter, Outbox
from darkloom.wording import counted

FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 10.0
TRIES_BEFORE_SETTING_ASIDE = 3
TRIES_AT_THE_END = 3
"""A short video may be over before a receiver has got past a hiccup."""
UNREACHABLE, TOO_SLOW = "cannot be reached", "does not answer in time"
WRONG_PASSWORD, UNTRUSTED = "refuses the password", "has no certificate that can be trusted"


class NotDelivered(Exception):
    """Its message follows the receiver's name, and has no part of the address in it."""

    def __init__(self, problem: str, *, is_refusal: bool = False) -> None:
        super().__init__(problem)
        self.is_refusal = is_refusal
        """Whether it is this event that the receiver will not have."""


class Receiver(Protocol):
    name: str

    def send(self, event_id: str, body: bytes) -> None:
        """Returns once the receiver has it, or raises `NotDelivered`."""

    def problem(self) -> str:
        """Of a standing connection, if it has one."""

    def close(self) -> None: ...


class DeliveryStatus(NamedTuple):
    name: str
    sent: int
    waiting: int
    refused: int
    dropped: int
    problem: str

    def describe(self) -> str:
        counts = {"sent": self.sent, "waiting": self.waiting, "refused": self.refused}
        counts["dropped for lack of room"] = self.dropped
        (words, first), *rest = [it for it in counts.items() if it[1]] or [("sent", 0)]
        tally = ", ".join(
            [f"{counted(first, 'event')} {words}", *(f"{n:,} {it}" for it, n in rest)]
        )
        return f"{self.name} {self.problem}. {tally}." if self.problem else f"{self.name}: {tally}."


class Delivery:
    def __init__(self, receiver: Receiver, outbox: Outbox) -> None:
        self._receiver, self._outbox = receiver, outbox
        self._sent, self._problem = 0, ""
        self._wake, self._closing = threading.Event(), threading.Event()
        self._is_abandoned = False
        # A daemon, since a receiver may keep a request open for as long as it likes.
        self._thread = threading.Thread(target=self._run, name="darkloom delivery", daemon=True)
        self._thread.start()

    @property
    def status(self) -> DeliveryStatus:
        box, problem = self._outbox, self._receiver.problem() or self._problem
        counts = self._sent, box.waiting, box.refused, box.dropped
        return DeliveryStatus(self._receiver.name, *counts, problem)

    def put(self, event: Event) -> None:
        self._outbox.put(event)
        self._wake.set()

    def begin_closing(self) -> None:
        """It goes on until nothing waits, or a few more tries have failed."""
        self._closing.set()
        self._wake.set()

    def close(self, deadline: float) -> None:
        self._thread.join(max(deadline - time.monotonic(), 0))
        self._is_abandoned = True
        self._receiver.close()
        self._outbox.close()

    def _run(self) -> None:
        wait_s, refusals, last_tries = FIRST_RETRY_S, 0, TRIES_AT_THE_END
        while not self._is_abandoned:
            self._wake.clear()
            is_closing = self._closing.is_set()
            if (oldest := self._outbox.oldest()) is None:
                if is_closing:
                    return
                self._wake.wait()
            elif (failure := self._send(*oldest)) is None:
                wait_s, refusals = FIRST_RETRY_S, 0
            elif (refusals := (refusals + 1) * failure.is_refusal) >= TRIES_BEFORE_SETTING_ASIDE:
                self._outbox.settle(oldest[0], was_refused=True)
                wait_s, refusals = FIRST_RETRY_S, 0
            elif is_closing:
                if not (last_tries := last_tries - 1):
                    return
                time.sleep(FIRST_RETRY_S)
            else:
                self._closing.wait(wait_s)
                wait_s = min(2 * wait_s, LONGEST_RETRY_S)

    def _send(self, letter: Letter, body: bytes) -> NotDelivered | None:
        try:
            self._receiver.send(letter.event_id, body)
        except NotDelivered as failure:
            self._problem = str(failure)
            return failure
        self._outbox.settle(letter)
        self._sent, self._problem = self._sent + 1, ""
        return None
