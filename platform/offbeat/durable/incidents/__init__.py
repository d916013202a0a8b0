"""The incident book: streams' events grouped into incidents, and the feedback on them, kept in the store."""
