"""Language models as players: the prompt, reading a reply, and endpoints that give replies."""
