"""Where people meet the players: the browser, the terminal and contests."""
