import gc

import pytest
from hypothesis import HealthCheck, settings

import recal
from recal.validation.command import main

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Searching the imported libraries for garbage would take a twentieth of the run."""
    gc.freeze()


@pytest.fixture(scope="session")
def grid():
    return recal.run_grid()


@pytest.fixture
def command(capsys):
    """Run `recal ...` in this process; return its status, output and error output."""

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
