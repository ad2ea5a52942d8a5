import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def own_modules(tmp_path):
    """Forget the config folders and Python files that a test brought in."""
    yield
    sys.path[:] = [folder for folder in sys.path if not folder.startswith(str(tmp_path))]
    for name, module in sys.modules.copy().items():
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
