"""Tags, groups and lists."""
