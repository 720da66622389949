"""From users' containers to checked, contiguous arrays, or to an error that names the cause."""
