"""Other people's text on a terminal."""


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise move the cursor or recolour the text."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
