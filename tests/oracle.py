"""The rules, slowly and obviously: sets of cards such as "7h", and no code from the package.

`rules` is read only for its plain settings, such as `players` and `ante`.
"""

from fractions import Fraction

SUITS = "cdhs"
PIPS = dict(zip("A23456789TJQK", range(1, 14), strict=True))
PASS = "pass"


def deck(rules):
    return {rank + suit for suit in SUITS[: rules.suits] for rank in rules.ranks}


def action_of(rules, move):
    return 52 if move == PASS else 13 * SUITS.index(move[1]) + rules.ranks.index(move[0])


def move_of(rules, action):
    return PASS if action == 52 else rules.ranks[action % 13] + SUITS[action // 13]


def neighbours(rules, card):
    """The cards next in rank to this one. Rows do not wrap."""
    position = rules.ranks.index(card[0])
    beside = [place for place in (position - 1, position + 1) if 0 <= place < len(rules.ranks)]
    return {rules.ranks[place] + card[1] for place in beside}


def hand_sizes(rules, dealer):
    """Deal one card at a time, beginning left of the dealer."""
    sizes = [0] * rules.players
    for dealt in range(len(deck(rules))):
        sizes[(dealer + 1 + dealt) % rules.players] += 1
    return sizes


def reward_mode(rules):
    if rules.reward:
        return rules.reward
    stakes = [rules.ante, rules.short_hand_ante, rules.pass_stake, rules.card_stake]
    if rules.voluntary_pass:
        stakes += [rules.fine, rules.seven_fine]
    if any(stakes):
        return "win" if rules.series_to else "chips"
    return "points" if rules.scoring == "pips" else "win"


class Deal:
    def __init__(self, rules, dealer, hands):
        self.rules, self.dealer = rules, dealer
        self.seats = range(rules.players)
        self.hands = [set(hand) for hand in hands]
        assert sorted(card for hand in hands for card in hand) == sorted(deck(rules))
        assert [len(hand) for hand in hands] == hand_sizes(rules, dealer)

        self.leader = (dealer + 1) % rules.players
        if rules.opening_card:
            self.leader = self.holder(rules.opening_card)
        self.seat = self.leader
        self.winner = None
        self.table = set()
        self.open = self.open_cards()
        self.moves = []  # (seat, move)
        self.passed_on = [set() for _ in self.seats]
        self.passes_in_a_row = 0

        self.pot = 0
        self.chips = [0] * rules.players
        self.fines = []  # (payer, payee, chips), kept secret until the end; None is the pot
        for seat in self.seats:
            self.pay(seat, None, rules.ante)
            if len(self.hands[seat]) < max(map(len, self.hands)):
                self.pay(seat, None, rules.short_hand_ante)

    def holder(self, card):
        return next(seat for seat in self.seats if card in self.hands[seat])

    def pay(self, payer, payee, chips):
        self.chips[payer] -= chips
        if payee is None:
            self.pot += chips
        else:
            self.chips[payee] += chips

    def open_cards(self):
        if self.rules.opening_card and not self.table:
            return {self.rules.opening_card}
        return {
            card
            for card in deck(self.rules) - self.table
            if card[0] == self.rules.start_rank or neighbours(self.rules, card) & self.table
        }

    def legal_moves(self):
        playable = self.hands[self.seat] & self.open
        may_choose = self.rules.voluntary_pass and self.passes_in_a_row < self.rules.players
        return playable | {PASS} if may_choose or not playable else playable

    def play(self, move):
        assert move in self.legal_moves()
        hand = self.hands[self.seat]
        self.moves.append((self.seat, move))
        if move == PASS:
            self.pay(self.seat, None, self.rules.pass_stake)
            self.passed_on[self.seat] |= self.open
            self.passes_in_a_row += 1
            if hand & self.open:
                self.note_fines()
        else:
            hand.remove(move)
            self.table.add(move)
            self.open = self.open_cards()
            self.passes_in_a_row = 0
        if hand:
            self.seat = (self.seat + 1) % self.rules.players
        else:
            self.winner = self.seat
            self.settle()

    def note_fines(self):
        self.fines.append((self.seat, None, self.rules.fine - self.rules.pass_stake))
        for card in self.hands[self.seat]:
            if card[0] == self.rules.start_rank:
                for blocked in neighbours(self.rules, card):
                    self.fines.append((self.seat, self.holder(blocked), self.rules.seven_fine))

    def settle(self):
        self.pot_before_settlement = self.pot
        for fine in self.fines:
            self.pay(*fine)
        for seat in self.seats:
            self.pay(seat, None, self.rules.card_stake * len(self.hands[seat]))
        self.chips[self.winner] += self.pot

    def points(self):
        if self.rules.scoring == "pips":
            return [sum(PIPS[card[0]] for card in hand) for hand in self.hands]
        return [len(hand) for hand in self.hands]


class Episode:
    """One deal, or a series. When a deal ends and `over` is false, call `next_deal`."""

    def __init__(self, rules, dealer, hands):
        self.rules = rules
        self.deal = Deal(rules, dealer, hands)
        self.scores = [0] * rules.players
        self.over = False

    @property
    def deal_over(self):
        return self.deal.winner is not None

    def next_deal(self, hands):
        self.deal = Deal(self.rules, (self.deal.dealer + 1) % self.rules.players, hands)

    def step(self, action):
        """Make a move, and return each seat's reward for it."""
        self.deal.play(move_of(self.rules, action))
        if not self.deal_over:
            return [0] * self.rules.players
        points = self.deal.points()
        self.scores = [total + more for total, more in zip(self.scores, points, strict=True)]
        self.over = not self.rules.series_to or max(self.scores) >= self.rules.series_to
        return {
            "chips": self.deal.chips,
            "points": [-scored for scored in points],
            "win": self.shares_of_the_win() if self.over else [0] * self.rules.players,
        }[reward_mode(self.rules)]

    def winners(self):
        if not self.rules.series_to:
            return {self.deal.winner}
        return {seat for seat in self.deal.seats if self.scores[seat] == min(self.scores)}

    def shares_of_the_win(self):
        n, winners = self.rules.players, self.winners()
        won, lost = (Fraction(n, len(winners)) - 1) / (n - 1), Fraction(-1, n - 1)
        return [float(won if seat in winners else lost) for seat in range(n)]

    def legal_actions(self):
        return sorted(action_of(self.rules, move) for move in self.deal.legal_moves())

    def mask(self, viewer):
        legal = self.legal_actions() if viewer == self.deal.seat and not self.over else []
        return [int(action in legal) for action in range(53)]

    def plane(self, cards):
        """52 values: 1 for each card of a set, or the value of each card of a dict."""
        plane = [0] * 52
        for card in cards:
            plane[action_of(self.rules, card)] = cards[card] if isinstance(cards, dict) else 1
        return plane

    def observation(self, viewer):
        """Each field of the observation, with seats counted leftward from the viewer."""
        deal, players = self.deal, self.rules.players
        seats = [(viewer + step) % players for step in range(players)]
        moves_by = {seat: [move for by, move in deal.moves if by == seat] for seat in seats}
        rounds = {
            move: turn // players + 1 for turn, (_, move) in enumerate(deal.moves) if move != PASS
        }
        return {
            "hand": self.plane(deal.hands[viewer]),
            "table": self.plane(deal.table),
            "open": self.plane(deal.open),
            "played_by": [bit for s in seats for bit in self.plane(set(moves_by[s]) - {PASS})],
            "passed_on": [bit for seat in seats for bit in self.plane(deal.passed_on[seat])],
            "round_played": self.plane(rounds),
            "hand_sizes": [len(deal.hands[seat]) for seat in seats],
            "passes": [moves_by[seat].count(PASS) for seat in seats],
            "scores": [self.scores[seat] for seat in seats],
            "dealer": [int(seat == deal.dealer) for seat in seats],
            "leader": [int(seat == deal.leader) for seat in seats],
            "to_move": [int(seat == deal.seat and not self.over) for seat in seats],
            "passes_in_a_row": [deal.passes_in_a_row],
            "pot": [deal.pot_before_settlement if self.deal_over else deal.pot],
        }
