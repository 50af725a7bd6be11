"""Decides whether a canary is rolled back, promoted or watched for longer."""
