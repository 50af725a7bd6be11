"""What stored answers say about their cases: expectations to draft, and wrong answers that would pass."""
