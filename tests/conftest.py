from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from psddlogic.models import training

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def few_rows_warning():
    """Most tests learn from a few rows, so that warning is off. A filter would not reach commands, which set their own.

    It gives the real function, for the tests of the warning itself.
    """
    real = training.warn_of_few_rows
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "warn_of_few_rows", lambda n_rows: None)
        yield real


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"
