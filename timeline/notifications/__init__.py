"""A user's notifications, checked against the present facts."""
