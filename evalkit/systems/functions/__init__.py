"""Takes functions as teams write them: chains and agents, libraries' replies, streams and spans."""
