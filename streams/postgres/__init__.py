"""The log on PostgreSQL, and the table through which applications publish."""
