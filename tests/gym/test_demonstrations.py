import json

import gymnasium
import pytest

import actlang
from actlang import InputError
from actlang.cli.record import record
from actlang.gym.demonstrations import demonstrate, record_keyboard


@pytest.mark.parametrize("walls", [0, 300, 450])
def test_a_scripted_episode_replays_to_the_last_goal(walls):
    env = gymnasium.make("actlang/Navigate-v0", walls=walls)
    (episode,) = demonstrate(env, episodes=1, seed=walls)
    env.reset(seed=walls)
    steps = [env.step(env.unwrapped.action_names.index(name)) for name in episode]
    assert sum(step[1] for step in steps) == 5 and steps[-1][2]


def test_the_command_writes_a_log_and_never_overwrites_one(tmp_path, capsys):
    path = tmp_path / "play.txt"
    record(path, scripted=2, as_json=True)
    assert json.loads(capsys.readouterr().out)["episodes"] == 2
    assert list(actlang.read(path)) == list(demonstrate(episodes=2))
    with pytest.raises(InputError, match="exists"):
        record(path, scripted=1)
    with pytest.raises(InputError, match="no scripted player"):
        record(tmp_path / "other.txt", "CartPole-v1", scripted=1)


@pytest.fixture
def press(monkeypatch):
    pygame = pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def press(*names):
        pygame.display.init()
        for name in names:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.key.key_code(name)))

    return press


def test_key_presses_become_episodes(press):
    env = gymnasium.make("actlang/Navigate-v0", render_mode="rgb_array", max_episode_steps=3)
    press("up", "x", "left", "left", "right", "escape", "up")
    assert list(record_keyboard(env)) == [["forward", "left", "left"], ["right"]]


def test_ctrl_c_keeps_what_was_played(press):
    class Interrupted(gymnasium.Wrapper):
        def step(self, action):
            if action == 2:
                raise KeyboardInterrupt
            return self.env.step(action)

    press("up", "left", "right")
    env = Interrupted(gymnasium.make("actlang/Navigate-v0", render_mode="rgb_array"))
    assert record_keyboard(env)[0][:2] == ["forward", "left"]


def test_no_play_and_no_display_are_errors(press, monkeypatch):
    press("escape")
    with pytest.raises(InputError, match="Nothing was recorded"):
        record_keyboard()
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    with pytest.raises(InputError, match="window"):
        record_keyboard()
