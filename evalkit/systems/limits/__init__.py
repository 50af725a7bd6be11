"""What limits a run's calls: the servers' rates, the money, and open files."""
