"""What one seat can see: its layout as an array, and the ways into and out of that array."""
