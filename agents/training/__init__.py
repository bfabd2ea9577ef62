"""Training: PPO on a batch of tables, with every move valued. This needs the `train` extra."""
