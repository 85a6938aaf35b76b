"""A chime or a buzz, through the system's own player. PySide6-Essentials has no sound."""

import io
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import wave
from contextlib import suppress
from pathlib import Path

import numpy as np

RATE = 22_050
ALARMS = ("fail", "lost", "stop")
_PLAYERS = ("afplay", "paplay", "pw-play", "aplay")
_PATIENCE_S = 5


class Sounder:
    """One sound at a time. An alarm waits its turn, and a chime that would have to is left out."""

    def __init__(self) -> None:
        self.problem = ""
        self._playing, self._has_alarm = threading.Lock(), threading.Lock()
        self._threads: list[threading.Thread] = []

    def play(self, kind: str) -> None:
        is_alarm = kind in ALARMS
        if self._has_alarm.acquire(blocking=False) if is_alarm else not self._playing.locked():
            (thread := threading.Thread(target=self._play, args=[is_alarm], daemon=True)).start()
            self._threads = [*(it for it in self._threads if it.is_alive()), thread]

    def close(self, deadline: float) -> None:
        """A command would otherwise end before its last alarm is heard."""
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _play(self, is_alarm: bool) -> None:
        with self._playing:
            if is_alarm:
                self._has_alarm.release()
            was_heard = _play(_tones((440, 330, 440, 330) if is_alarm else (880, 1320)))
            self.problem = "" if was_heard else "No sound can be played on this computer."


def _tones(pitches: tuple[int, ...]) -> bytes:
    seconds = np.arange(RATE // 8) / RATE
    fade = np.minimum(1, 100 * np.minimum(seconds, seconds[::-1]))  # Or each would click.
    samples = np.concatenate([fade * np.sin(2 * np.pi * it * seconds) for it in pitches])
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((20_000 * samples).astype("<i2").tobytes())
    return data.getvalue()


def _play(wav: bytes) -> bool:
    with suppress(OSError, RuntimeError, subprocess.TimeoutExpired):
        if sys.platform == "win32":
            import winsound

            winsound.PlaySound(wav, winsound.SND_MEMORY)
            return True
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "sound.wav").write_bytes(wav)
            for player in filter(None, map(shutil.which, _PLAYERS)):
                done = subprocess.run([player, path], capture_output=True, timeout=_PATIENCE_S)
                if done.returncode == 0:
                    return True
    return False
