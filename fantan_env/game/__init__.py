"""Games that can be played, copied and redrawn, with every move checked."""
