"""Asking for another machine's address, for its password, and for leave to contact it."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtWidgets import QWidget

from darkloom.errors import DarkloomError
from darkloom.stations.consent import ConsentNeeded, Contact, agree
from darkloom.stations.keychain import Keychain, new_variable
from darkloom.stations.remotes import MissingPassword, Remote
from darkloom.stations.saved import SavedStation
from darkloom.vision.video import STREAM_SCHEMES
from darkloom_app.background import TaskSlot
from darkloom_app.log import explain
from darkloom_app.pages.live.form_fields import (
    Field,
    Form,
    Paragraph,
    PasswordField,
    default_button,
    fit,
)
from darkloom_app.pages.live.outputs.remote_changes import RemoteChange, RemoteKind, shown
from darkloom_app.widgets.controls import Button, Text, set_look
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, Item, column, panel, row
from darkloom_app.widgets.messages import Toasts

Result = TypeVar("Result")

CAMERA = RemoteKind("camera", "watch", STREAM_SCHEMES, "rtsp://192.168.1.20/stream")
NO_KEYRING = (
    "The system’s keyring is missing or locked, so the password is remembered only until the "
    "window closes."
)
IN_KEYRING = "It is kept in the system’s keyring, and never in the station’s file."
WIDTH = 560


class _WaitingDialog(Dialog):
    """It stays open while the keyring is asked, so that a failure loses nothing that was typed."""

    def __init__(self, parent: QWidget, title: str, toasts: Toasts, go: str) -> None:
        super().__init__(parent, title)
        self._toasts, self._task = toasts, TaskSlot(self, self._fail)
        self._go, self._message = default_button(go, self._save), Paragraph()
        self._message.hide()
        self.finished.connect(self._task.cancel)

    def _lay_out(self, *items: Item, beside: Item = 0) -> None:
        buttons = row(beside, self.cancel_or(self._go))
        self.fill(*items, self._message, STRETCH, 4, buttons)
        fit(self, WIDTH)

    def _save(self) -> None:
        raise NotImplementedError

    def _start(
        self, activity: str, work: Callable[[], Result], on_done: Callable[[Result], object]
    ) -> None:
        self._say(f"{activity}…", "muted", is_busy=True)
        self._task.start(lambda _: work(), on_done)

    def _finish(self, is_lasting: bool) -> None:
        if not is_lasting:
            self._toasts.tell(NO_KEYRING)
        self.accept()

    def _fail(self, error: Exception) -> None:
        self._say(explain(error), "bad")

    def _say(self, text: str, look: str, *, is_busy: bool = False) -> None:
        self._message.say(text)
        set_look(self._message, look)
        self._go.setEnabled(not is_busy)
        fit(self, WIDTH)


class RemoteDialog(_WaitingDialog):
    """Once it is accepted, `remote` can be used: its password is kept."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        toasts: Toasts,
        keychain: Keychain,
        saved: SavedStation,
        kind: RemoteKind,
        old: Remote | None,
    ) -> None:
        super().__init__(parent, title, toasts, "Save")
        self.remote: Remote | None = None
        self._keychain, self._saved, self._kind, self._old = keychain, saved, kind, old
        address, user = shown(old, kind)
        self._address, self._user = Field("Address", address, kind.example), Field("User", user)
        self._password, self._variable = PasswordField(), Field("Password variable", hint="None")
        self._new_variable, self._note = new_variable(kind.name), Paragraph(look="note")
        self._form = Form()
        for field in (self._address, self._user, self._password, self._variable):
            self._form.add(field.accessibleName(), field)
            field.textChanged.connect(self._refresh)
        self._form.add("", self._note)
        self._address.selectAll()
        self._refresh()

    def _change(self) -> RemoteChange:
        typed = self._address.value, self._user.value, self._password.text(), self._variable.value
        return RemoteChange(self._kind, self._old, *typed)

    def _refresh(self) -> None:
        change, old = self._change(), self._old
        inherited = old.password_variable if old and change.is_at_old_host else ""
        suggested = inherited or (self._new_variable if change.brings_secret else "")
        if not self._variable.is_changed and suggested != self._variable.text():
            self._variable.show_text(suggested)
        is_hidden = bool(old and old.is_whole and not change.has_new_address)
        self._user.setPlaceholderText("Unchanged" if is_hidden else "Optional")
        is_kept = inherited and self._variable.value
        self._password.setPlaceholderText("Unchanged" if is_kept else "Optional")
        self._note.setText(self._explanation(is_hidden, bool(inherited)))
        fit(self, WIDTH)

    def _explanation(self, is_hidden: bool, is_inherited: bool) -> str:
        if is_hidden:
            return (
                "The whole address is kept as a password, since it may hold a key. To change it, "
                "type all of it again. “darkloom watch” reads it from this environment variable."
            )
        note = (
            "A password is kept in the system’s keyring, and never in the station’s file. "
            "“darkloom watch” reads it from this environment variable."
        )
        if is_inherited:
            return f"{note} Clear the variable to use no password."
        if self._old and self._old.password_variable and not self._password.text():
            return f"The old password is not sent to a new address. {note}"
        return note

    def _maker(self) -> Callable[[Remote], Remote]:
        """Reads any other fields now, and gives what adds them on another thread."""
        return lambda remote: remote

    def _save(self) -> None:
        change, make, path, keychain = (
            self._change(),
            self._maker(),
            self._saved.path,
            self._keychain,
        )

        def store() -> tuple[Remote, bool]:
            settled = change.settled(path, keychain)
            return make(settled.remote), settled.store(path, keychain)

        def finish(stored: tuple[Remote, bool]) -> None:
            self.remote, is_lasting = stored
            self._finish(is_lasting)

        self._start("Saving", store, finish)


class _StreamDialog(RemoteDialog):
    def __init__(
        self, parent: QWidget, toasts: Toasts, keychain: Keychain, saved: SavedStation
    ) -> None:
        super().__init__(parent, "Stream", toasts, keychain, saved, CAMERA, saved.station.stream)
        self._go.relabel("Open")
        self._lay_out(Text("Watch a network camera", "large"), self._form)


class _PasswordDialog(_WaitingDialog):
    def __init__(self, parent: QWidget, toasts: Toasts, keychain: Keychain, remote: Remote) -> None:
        super().__init__(parent, "Password", toasts, "Save")
        self._keychain, self._remote = keychain, remote
        what = "whole address" if remote.is_whole else "password"
        self._field = Field("Whole address") if remote.is_whole else PasswordField()
        (form := Form()).add(self._field.accessibleName(), self._field)
        title = Paragraph(f"Type the {what} for {remote.name}", "large")
        self._lay_out(title, Paragraph(IN_KEYRING, "muted"), form)

    def _save(self) -> None:
        remote, keychain = self._remote, self._keychain
        secret = self._field.value if remote.is_whole else self._field.text()
        try:
            remote.with_password(lambda _: secret)
        except DarkloomError:
            self._say(f"Type the whole address, starting with {remote.name}.", "bad")
            return
        if secret:
            self._start("Saving", lambda: keychain.keep(remote, secret), self._finish)
        else:
            self._say("Type the password.", "bad")


def ask_consent(parent: QWidget, saved: SavedStation, needed: ConsentNeeded) -> bool:
    """True once the user has agreed, and that is on record."""
    dialog = Dialog(parent)
    title = Paragraph(f"May the station “{saved.name}” contact other machines?", "large")
    deeds = column(*(Paragraph(_deed(it)) for it in needed.contacts), margin=12)
    advice = (
        "A station from someone else can name any machine, and any of your variables. Allow it "
        "only if you know these. You will not be asked about them again in this project."
    )
    problem = Paragraph(look="bad")

    def allow() -> None:
        try:
            agree(saved.path, needed.contacts)
        except DarkloomError as error:
            problem.say(str(error))
            fit(dialog, WIDTH)
        else:
            dialog.accept()

    refuse = default_button("Don’t allow", dialog.reject)
    buttons = row(STRETCH, Button("Allow", allow), refuse)
    dialog.fill(title, panel(deeds, "inset"), Paragraph(advice, "muted"), problem, buttons, gap=12)
    problem.hide()
    fit(dialog, WIDTH)
    refuse.setFocus()
    return dialog.is_accepted()


def ask_password(
    parent: QWidget,
    toasts: Toasts,
    keychain: Keychain,
    missing: MissingPassword,
    then: Callable[[], None],
) -> None:
    if _PasswordDialog(parent, toasts, keychain, missing.remote).is_accepted():
        then()


def ask_stream(
    parent: QWidget,
    toasts: Toasts,
    keychain: Keychain,
    saved: SavedStation,
    then: Callable[[Remote], None],
) -> None:
    """It starts from the station's own stream, so that a wrong password can be typed anew."""
    dialog = _StreamDialog(parent, toasts, keychain, saved)
    if dialog.is_accepted() and dialog.remote:
        then(dialog.remote)


def _deed(contact: Contact) -> str:
    words = f"It would {contact.purpose} {contact.name}"
    if variable := contact.password_variable:
        return f"{words}, with whatever is in the variable {variable} as the password."
    return f"{words}."
