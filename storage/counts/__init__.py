"""Exact counts of followers, reactions, replies and reposts."""
