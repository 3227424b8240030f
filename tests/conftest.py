import os
import shutil
import sys

import mpmath
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def swallowed_interruptions():
    """The end of a short turn may land in Hypothesis's gc callback, and is sent again. The worker ignores that too."""
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if lost.exc_type.__name__ == "_TimeUp" else report(lost)
    yield
    sys.unraisablehook = report


@pytest.fixture
def pdflatex():
    """Skips the test without TeX, except in CI."""
    if not (shutil.which("pdflatex") and shutil.which("bibtex")):
        stop = pytest.fail if os.environ.get("DERIVE_REQUIRE_TEX") else pytest.skip
        stop("pdflatex and bibtex are not installed (on Debian: texlive-latex-recommended)")


@pytest.fixture
def precise():
    """Eighty digits for a test's own reference values."""
    with mpmath.workdps(80):
        yield
