"""Training: PPO on a batch of tables, with every move valued. This needs the `train` extra.

`api.train` turns its keywords into a `RunSetup`. A `Trainer` builds a `TrainingEnv` and a
`SeatPPO` from that, and between their updates it validates, logs and saves to the `RunFolder`.
"""
