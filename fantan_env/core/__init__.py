"""The rules of the game, compiled. Nothing here checks its input: callers do."""
