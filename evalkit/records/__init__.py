"""The types of what users write and what evalkit stores."""
