"""Calls the systems, within their limits, and stores each output as it arrives."""
