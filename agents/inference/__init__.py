"""Reasoning about hidden cards, for search, advice, reviews and luck-free figures alike.

An `OpponentModel` says how the other seats choose. A *world* (a determinization) is one whole deal
that fits all that a viewer has seen, and is as likely as it makes their moves. `action_values`
plays moves out in such worlds. `mcmc` and `proposals` are the two ways to draw `worlds`.
"""
