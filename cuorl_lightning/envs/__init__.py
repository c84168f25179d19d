"""D4RL's tasks on modern MuJoCo. Importing this package registers them with Gymnasium."""

import gymnasium as gym

for _robot in ("Hopper", "HalfCheetah", "Walker2d"):
    gym.register(f"cuorl/{_robot}-v2", f"{__name__}.locomotion:{_robot}", max_episode_steps=1000)

for _maze, _steps in (("UMaze", 700), ("Medium", 1000), ("Large", 1000)):
    gym.register(
        f"cuorl/AntMaze-{_maze}-v2", f"{__name__}.antmaze:AntMaze", max_episode_steps=_steps, kwargs={"maze": _maze}
    )

gym.register("cuorl/AntSteering-v0", f"{__name__}.steering:AntSteering", max_episode_steps=300)
gym.register("cuorl/AntSprinting-v0", f"{__name__}.steering:AntSprinting", max_episode_steps=300)
