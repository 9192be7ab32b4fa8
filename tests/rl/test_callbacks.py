import zipfile
from functools import partial

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from toys import MOVES, HalfForbidden, Line, MaskGivenIn

from actlang import Embedding, InputError, rl

pytestmark = pytest.mark.filterwarnings("ignore::actlang.rl.TrainingWarning")
TRUE_MOVES = Embedding(range(10, 111), MOVES[:, None])


class FromTheLeft(Line):
    """Every episode starts at the same place, so a deterministic policy has one return."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = -0.9
        return self.observe(), {}


class ByKey(BaseFeaturesExtractor):
    def __init__(self, space, units):
        super().__init__(space, units)
        self.layer = torch.nn.Linear(space["x"].shape[0] + space["side"].n, units)

    def forward(self, observations):
        return self.layer(torch.cat([observations["x"], observations["side"]], dim=1))


def test_evaluation_gives_the_same_return_by_every_way():
    agent = rl.LatentAgent(FromTheLeft, TRUE_MOVES, test_share=0)
    plain, wrapped = (
        EvalCallback(env, eval_freq=64, n_eval_episodes=1, verbose=0)
        for env in (FromTheLeft(), agent.wrap(FromTheLeft))
    )
    untrained = rl.evaluate(agent, FromTheLeft, 1).mean
    agent.learn(128 * 16, callback=[plain, wrapped])  # They last play after the first update.
    returns = [plain.last_mean_reward, wrapped.last_mean_reward]
    assert returns[0] == pytest.approx(returns[1])
    assert returns[0] != pytest.approx(untrained)
    assert evaluate_policy(agent, Monitor(FromTheLeft()), 1)[0] == pytest.approx(
        rl.evaluate(agent, FromTheLeft, 1).mean
    )


def test_the_best_and_the_periodic_files_of_callbacks_open(quick_train, tmp_path):
    """The environment that is evaluated in fails on a forbidden action."""
    best = EvalCallback(MaskGivenIn("info"), eval_freq=8, best_model_save_path=tmp_path, verbose=0)
    periodic = CheckpointCallback(16, tmp_path)
    quick_train(partial(MaskGivenIn, "info"), callback=[best, periodic], test_share=0)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "best_model.zip",
        "rl_model_496_steps.zip",
    ]
    assert rl.load(tmp_path / "rl_model_496_steps.zip").steps == 496
    assert rl.load(tmp_path / "best_model.zip").mask_source == "info"
    assert -10 < best.best_mean_reward < 0


@pytest.mark.parametrize("method", ["latent", "direct"])
def test_schedules_and_an_extractor_are_saved_without_pickle(method, quick_train, tmp_path):
    def make_env():
        return HalfForbidden(Line("dict"))

    agent = quick_train(
        make_env,
        method=method,
        learning_rate=lambda remaining: remaining**2 / 100,
        clip_range=lambda remaining: remaining / 5,
        policy_kwargs={
            "features_extractor_class": ByKey,
            "features_extractor_kwargs": {"units": 3},
        },
        n_steps=4,
        batch_size=64,
    )
    agent.save(tmp_path / "agent")
    loaded = rl.load(tmp_path / "agent", make_env)
    assert loaded.model.lr_schedule(0.5) == pytest.approx(0.0025)
    assert loaded.model.clip_range(0.5) == pytest.approx(0.1)
    assert rl.evaluate(loaded, make_env, 2) == rl.evaluate(agent, make_env, 2)
    assert np.isfinite(loaded.learn(64).model.logger.name_to_value["train/loss"])
    with zipfile.ZipFile(tmp_path / "agent") as file, zipfile.ZipFile(tmp_path / "b", "w") as other:
        for name in file.namelist():
            other.writestr(name, file.read(name).replace(b'"ByKey"', b'"Unloaded"'))
    with pytest.raises(InputError, match="needs the feature extractor Unloaded"):
        rl.load(tmp_path / "b")
