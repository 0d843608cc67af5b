import pytest

from mergen_sandbox.policy.limits import Limits


@pytest.mark.parametrize("size", ["1.5G", "1.5g", "1.5 GB", "1.5GiB", "1536m", "1536Mi", "1610612736", 1610612736])
def test_spellings_of_a_size(size):
    assert Limits(memory=size).memory == 1536 * 1024**2
