def act(observation):
    return observation["action_mask"].argmax()
