"""The small network that the RLlib, TorchRL and Tianshou examples train."""

from torch import Tensor, nn


class SuitNetwork(nn.Module):
    """Scores the cards of each suit with the same weights, since the suits are all alike."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.suit = nn.Sequential(nn.Linear(2 * 13, width), nn.ReLU())
        self.card_logits = nn.Linear(width, 13)
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """A logit for each of the 53 actions, and the chips that the seat expects."""
        # An observation begins with the hand and then the table, each as 4 suits of 13 cards.
        planes = observations[..., :104].float().unflatten(-1, (2, 4, 13))
        suits = self.suit(planes.transpose(-3, -2).flatten(-2))
        card_logits = self.card_logits(suits).flatten(-2)
        logits = nn.functional.pad(card_logits, (0, 1))  # the pass
        return logits, 10 * self.value(suits.mean(-2)).squeeze(-1)
