"""A post with its ancestors and the replies below it."""
