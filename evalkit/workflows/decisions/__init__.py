"""Records people's decisions, and renews the verdict."""
