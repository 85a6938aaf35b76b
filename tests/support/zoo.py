"""Keeps tests away from the zoo's real links and the user's real cache."""

import pytest

from darkloom.models import transformers, zoo

real_download, real_fetch_hub_file = zoo._download, zoo.fetch_hub_file


def offline_zoo(monkeypatch, cache):
    """Only links to the loopback address can be downloaded, and only into `cache`."""

    def download(name, file, on_progress):
        if not file.url.startswith("http://127.0.0.1:"):
            raise ConnectionError("Tests have no network.")
        return real_download(name, file, on_progress)

    def fetch_hub_file(file, on_progress):
        raise zoo.DownloadError("Tests have no network.")

    monkeypatch.setattr(zoo, "fetch_hub_file", fetch_hub_file)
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


def convert_or_skip(cache):
    """SAM and DINOv2, from the Hugging Face Hub into this folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zoo, "fetch_hub_file", real_fetch_hub_file)
        patch.setattr(zoo, "cache_folder", lambda: cache)
        try:
            return [
                file for model in transformers.GRAPHS for file in transformers.graph_files(model)
            ]
        except zoo.DownloadError as error:
            if isinstance(error.__cause__, ValueError):
                raise
            pytest.skip(f"needs the Hugging Face Hub: {error}")
