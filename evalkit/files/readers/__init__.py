"""Reads tables, YAML and JSON Lines into records, and says where each mistake is."""
