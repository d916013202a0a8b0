"""From scores to an alarm line, and from flags to events."""
