"""Gene identifiers and lengths."""
