"""One table for what the Label page can do, from which its keys, buttons and menu all work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.key_names import native_keys


@dataclass(frozen=True)
class Command:
    words: str
    key: str
    """Empty for one that is only in the menu, where its words stand for it."""
    run: Callable[[], object]
    is_possible: Callable[[], object] = lambda: True
    is_on: Callable[[], bool] | None = None
    repeats: bool = False
    """Whether holding the key does it again. Enter must not finish pictures that nobody saw."""
    in_a_drag: bool = False
    """Whether it may happen while a shape is being dragged or drawn."""


class Commands:
    def __init__(self, commands: Sequence[Command]) -> None:
        self.by_key = {command.key: command for command in commands if command.key}
        self._keyless = {command.words: command for command in commands if not command.key}
        self._buttons: list[tuple[Button, Command]] = []

    def button(self, key: str, icon: str = "", look: str = "quiet", words: str = "") -> Button:
        command = self.by_key[key]
        tip = f"{command.words} ({native_keys(key)})"
        button = Button(words or command.words, command.run, icon=icon, look=look, tip=tip)
        button.setCheckable(command.is_on is not None)
        button.clicked.connect(self.refresh_buttons)
        self._buttons.append((button, command))
        return button

    def add(self, command: Command) -> None:
        self.by_key[command.key] = command

    def refresh_buttons(self) -> None:
        for button, command in self._buttons:
            button.setEnabled(bool(command.is_possible()))
            if command.is_on:
                button.setChecked(command.is_on())

    def show_menu(self, parent: QWidget, at: QPoint, groups: Iterable[Iterable[str]]) -> None:
        """Those of the commands that are possible now."""
        menu = QMenu(parent)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for keys in groups:
            for command in (self.by_key.get(key) or self._keyless[key] for key in keys):
                if command.is_possible():
                    words = f"{command.words}\t{native_keys(command.key)}"
                    action = menu.addAction(words, command.run)
                    action.setCheckable(command.is_on is not None)
                    action.setChecked(bool(command.is_on and command.is_on()))
            menu.addSeparator()
        menu.popup(at)
