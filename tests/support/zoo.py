"""Keeps tests away from the zoo's real links and the user's real cache."""

import pytest

from darkloom.models import zoo

real_download = zoo._download


def offline_zoo(monkeypatch, cache):
    """Only links to the loopback address can be downloaded, and only into `cache`."""

    def download(name, file, on_progress):
        if not file.url.startswith("http://127.0.0.1:"):
            raise ConnectionError("Tests have no network.")
        return real_download(name, file, on_progress)

    monkeypatch.delenv(zoo.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(zoo, "cache_folder", lambda: cache)
    monkeypatch.setattr(zoo, "_download", download)


def fetch_or_skip(name):
    """A file of the zoo that is converted from the Hugging Face Hub, whose own cache keeps it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zoo, "_download", real_download)
        try:
            return zoo.fetch(name)
        except zoo.DownloadError as error:
            if isinstance(error.__cause__, ValueError):
                raise
            pytest.skip(f"needs the Hugging Face Hub: {error}")
