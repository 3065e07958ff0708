"""The causes of notifications, their groups, and each user's list of those."""
