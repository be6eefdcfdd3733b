import pytest

from rig import Rig


@pytest.fixture
def rig(tmp_path):
    yield (rig := Rig(tmp_path))
    rig.close()
