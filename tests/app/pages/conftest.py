import pytest

from darkloom.models import zoo
from darkloom_app.pages.train import page as train_page
from support.runs import tiny_cfg


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The runs that the page starts, which get no worker. Their network is tiny."""
    runs, cfg = [], tiny_cfg(tmp_path)
    monkeypatch.setattr(zoo, "template_cfg", lambda _: cfg)
    monkeypatch.setattr(train_page, "start_worker", runs.append)
    monkeypatch.setattr(train_page, "probe_in_worker", lambda *_: 7.0)
    return runs
