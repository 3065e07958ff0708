"""The worker on PostgreSQL."""
