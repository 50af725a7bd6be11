"""Reads OpenTelemetry spans, for live calls, recorded outputs and traffic logs alike."""
