import pytest

from aucplug.reporting import figures


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a report's time, and most tests read only its words."""
    monkeypatch.setattr(figures, "pictures", lambda study: [])
