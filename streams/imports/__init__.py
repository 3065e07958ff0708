"""Files that users bring, turned into events."""
