import os

import pytest
import torch

if driver := os.environ.get("EMULATED_DRIVER"):
    from emulation import fake_torch

    fake_torch.install(driver)


@pytest.fixture(autouse=True)
def needs_gpu():
    if not driver and not torch.cuda.is_available():
        pytest.skip("there is no GPU; `run.py --emulate` runs these on a stand-in")


@pytest.fixture
def stand_in():
    """What the stand-in driver has seen."""
    if not driver:
        pytest.skip("it looks inside the stand-in driver")
    return fake_torch.Session.state


@pytest.fixture(params=[torch.float32, torch.float16, torch.bfloat16], ids=str)
def dtype(request):
    return request.param
