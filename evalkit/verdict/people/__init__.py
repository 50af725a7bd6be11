"""What people's decisions and votes change in a verdict."""
