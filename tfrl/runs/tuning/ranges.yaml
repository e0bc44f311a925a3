# What `tfrl tune` searches unless it is given ranges. The sections are those of the presets, and a
# later one replaces an earlier one's range. Each range is widened to hold the task's own default.
# Of a setting whose default is a schedule, the start is searched. The ranges of `*.steps` are
# fractions of a trial's steps.
all:
  learning_rate: 1e-4..5e-3
  gamma: [0.9, 0.95, 0.98, 0.99, 0.995, 0.999]
replay:
  batch_size: [64, 128, 256]
  n_step: [1, 3, 5]
  updates_per_step: [0.25, 0.5, 1.0]
  hidden_units: [[64, 64], [128, 128], [256, 256]]
actor_critic:
  tau: 0.003..0.08
ddpg:
  noise_std: {low: 0.05, high: 0.5, log: false}
sac:
  initial_temperature: 0.01..1.0
value_based:
  epsilon.steps: 0.05..0.8
  epsilon.end: 0.005..0.2
dqn:
  target_period: 10..1000
nstepdqn:
  target_period: 3..300
  collect_steps: [40, 80, 160, 320]
pqn:
  q_lambda: {low: 0.3, high: 0.95, log: false}
  update_epochs: [2, 4, 8]
  collect_steps: [128, 256, 512, 1024]
policy_gradient:
  entropy_bonus: [0.0, 0.001, 0.01, 0.05]
  gae_lambda: {low: 0.8, high: 1.0, log: false}
  initial_std: {low: 0.2, high: 1.2, log: true}
  collect_steps: [128, 256, 512, 1024, 2048]
reinforce:
  learning_rate: 3e-4..3e-2
vpg:
  learning_rate: 3e-4..3e-2
a2c:
  collect_steps: [32, 64, 128, 256]
optioncritic:
  collect_steps: [32, 64, 128, 256]
  termination_margin: [0.0, 0.01, 0.1]
trpo:
  max_kl: 0.003..0.1
ppo:
  batch_size: [32, 64, 128, 256]
  update_epochs: [5, 10, 20]
  clip_range: {low: 0.1, high: 0.4, log: false}
