"""Records a scripted controller on FetchPickAndPlace, as demonstrations to learn from:

tfrl train FetchPickAndPlace-v4 --set demonstrations=datasets/pick-v0 --set cloning_weight=1
"""

import numpy as np

import tfrl


def controller(seen):
    gripper, block, goal = seen["observation"][:3], seen["achieved_goal"], seen["desired_goal"]
    to_block, opening = block - gripper, seen["observation"][9:11].sum()
    if np.linalg.norm(to_block) < 0.015 or (opening < 0.06 and np.linalg.norm(to_block) < 0.03):
        move, fingers = (goal - block if opening < 0.055 else to_block), -1  # Close, then carry.
    elif np.linalg.norm(to_block[:2]) > 0.02:
        move, fingers = to_block + np.array([0, 0, 0.06]), 1  # Hover above it.
    else:
        move, fingers = to_block, 1
    return np.append(np.clip(12 * move, -1, 1), fingers)


if __name__ == "__main__":
    returns = tfrl.record(
        controller, "FetchPickAndPlace-v4", "datasets/pick-v0", episodes=100, seed=1
    )
    print({"episode_return": float(np.mean(returns))})
