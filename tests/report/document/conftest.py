import pytest

from derive.api.commands import Session
from derive.results import Bounds, Run, Verification


@pytest.fixture
def derivation_alone(monkeypatch):
    """Documents without the numeric half, which takes most of the time and adds no displayed row."""

    def run(session, *_):
        return Run(None, session.dimension(), Bounds((), (), 2, False), Verification("inconclusive", reason="none"))

    monkeypatch.setattr(Session, "run", run)
