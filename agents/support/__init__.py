"""Plumbing that knows nothing of players: files, statistics, terminals and users' code."""
