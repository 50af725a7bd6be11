"""The shadow stage: production and the candidate on the same live requests."""
