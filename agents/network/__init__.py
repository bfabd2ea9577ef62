"""The policy network: what it reads, how it runs without torch, and how it is stored."""
