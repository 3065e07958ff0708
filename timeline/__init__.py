"""Reading: the merge, the rules, cursors and pages."""
