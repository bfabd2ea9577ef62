"""The environments: PettingZoo, Gymnasium and the batch."""
