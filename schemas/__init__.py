"""Events, ids, topics, tables and settings. Nothing here does I/O."""
