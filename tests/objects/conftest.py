import itertools

import pytest

from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.objects import load_objects
from tests.support.helpers import write_files


@pytest.fixture
def load(tmp_path):
    numbers = itertools.count()

    def load(files):
        folder = (
            write_files(tmp_path / str(next(numbers)), files) if isinstance(files, dict) else files
        )
        with open_case(folder, SandboxSettings()) as case:
            return load_objects(case)

    return load
