# Each entry has up to three kinds of section: `run` for `tfrl train`, `all` for every agent, and
# one for an agent by name. Entries apply in this order: any, goals, then images or the task.
defaults:
  any:
    run: {agent: sac, steps: 100000, steps_per_epoch: 5000, validation_episodes: 10}
    all:
      hidden_units: [128, 128]
      learning_rate: 1.0e-3
      batch_size: 256
      tau: 0.01
      collect_steps: 32
      warmup_steps: 1000
      normalize_observations: true
      observation_clip: 10.0
      overlap: true
    ddpg: {noise: gaussian, noise_std: 0.2}
    td3: {noise_std: 0.2, tau: 0.02}
    sac: {initial_temperature: 0.2}
    tqc: {initial_temperature: 0.2, num_critics: 2}
  goals:
    run: {agent: ddpg, steps: 50000, validation_episodes: 50}
    all:
      hidden_units: [128, 128, 128]
      gamma: 0.95
      tau: 0.05
      policy_delay: 2
      collect_steps: 100
      updates_per_step: 0.5
      warmup_steps: 500
      observation_clip: 5.0
      relative_goal: true
      action_penalty: 0.03
      random_actions: 0.3
      random_hold: 0.8
      random_partly: 0.5
      hindsight: {strategy: future, moved_fraction: 0.85, rare_fraction: 0.5, swap_met_goals: 0.8}
    td3: {tau: 0.05, target_noise_std: 0.1}
    sac: {initial_temperature: 0.05}
    tqc: {initial_temperature: 0.05}
  images:
    all: {batch_size: 64, buffer_size: 50000, updates_per_step: 0.25, learning_rate: 5.0e-4}

tasks:
  Pendulum:
    run: {steps: 20000, steps_per_epoch: 2000}
    all: {gamma: 0.98, hidden_units: [64, 64]}
  FetchReach:
    run: {steps: 10000, steps_per_epoch: 2000}
    all: {observation_min_std: 0.01, num_envs: 2}
  FetchPush:
    run: {steps: 150000, steps_per_epoch: 25000}
    all: &fetch
      observation_min_std: 0.01
      num_envs: 16
      threaded_envs: true
      collect_steps: 800
      warmup_steps: 2400
      weight_decay: 0.1
      hindsight: {region_margin: 0.2}
  FetchPickAndPlace:
    run: {steps: 300000, steps_per_epoch: 25000}
    all: *fetch
