"""Showing a position: as text, as a picture, in a window, as a ledger, or in words."""
