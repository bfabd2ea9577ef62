"""Our own players: bots, experts, search, populations, language models and other programs."""
