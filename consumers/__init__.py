"""Applying events: the acknowledging loop, the handlers, fan-out and activation."""
