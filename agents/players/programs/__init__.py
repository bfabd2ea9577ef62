"""Players that are other programs, and speak the line protocol."""
