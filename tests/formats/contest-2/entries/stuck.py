def act(observation):
    raise ValueError("no idea")
