stateless = True


def act(observation):
    return observation["action_mask"].nonzero()[0][-1]
