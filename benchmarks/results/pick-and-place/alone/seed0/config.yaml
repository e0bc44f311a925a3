env: FetchPickAndPlace-v4
agent: ddpg
