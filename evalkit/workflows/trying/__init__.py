"""`evalkit try`: the candidate alone on chosen cases. It gives no verdict."""
