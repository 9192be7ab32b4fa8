from functools import partial

import pytest
import torch

from actlang import rl
from actlang.rl.joint import fit


@pytest.fixture
def quick_train(monkeypatch):
    """`rl.train` with hardly any fitting, for tests of what happens around the learning."""
    monkeypatch.setattr(fit, "FEWEST_STEPS", 10)
    return partial(rl.train, steps=600, method="latent", warm_start={"steps": 5})


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param
