"""What users write and what evalkit stores, with the readers that check it."""
