"""A starter entry. Copy it as YOUR_NAME.py, and try it with `fantan check YOUR_NAME.py`."""

import fantan_env


class Bot:
    def __init__(self, rules):
        self.rules = rules

    def deal_begins(self):
        """Clear your notes on the last deal here. You are then asked at every turn, in order."""

    def act(self, observation):
        """Play in the suit of which I hold the most. Cards are numbers, 13 to a suit."""
        view = fantan_env.decode(observation, self.rules)
        suits = [card // 13 for card in view.hand]
        return max(view.playable, key=lambda card: suits.count(card // 13), default=fantan_env.PASS)

    def deal_over(self, deal):
        """Learn here, if you like: `deal.moves` has every turn, and you were seat 0."""
