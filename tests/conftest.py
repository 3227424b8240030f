import mpmath
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def precise():
    """Eighty digits for a test's own reference values."""
    with mpmath.workdps(80):
        yield
