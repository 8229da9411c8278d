"""Where the same words turn up again: in outside material, or in another case."""
