"""Plays one episode with a served policy. Over REST, this never imports TensorFlow.

python control_loop.py http://localhost:8501/v1/models/cartpole
"""

import sys

import tfrl

with tfrl.Client(sys.argv[1], timeout=5.0) as policy:
    env_id = policy.metadata["env_id"]
    if ":" in env_id:  # "module:Id" would import a module that the server chose.
        sys.exit(f"The server names {env_id!r}. If you trust it, write that id into this script.")
    env = tfrl.make_env(env_id)  # On a robot: your sensors and motors.
    observation, _ = env.reset(seed=0)
    total, is_over = 0.0, False
    while not is_over:
        observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
        total, is_over = total + float(reward), terminated or truncated
print({"episode_return": total})
