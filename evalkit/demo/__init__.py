"""A support assistant for Plumtask, a made-up product. It stands in for a model, and needs none."""
