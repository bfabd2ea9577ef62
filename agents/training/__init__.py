"""Training: MaskablePPO on a batch of tables. This needs the `train` extra."""
