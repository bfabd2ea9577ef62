"""Agents that think at move time, by guessing the hidden hands and playing them out."""
