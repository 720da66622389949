"""What metrics keep and merge, and how it is stored."""
