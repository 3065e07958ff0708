"""What users do to posts: reactions, and their own reposts."""
