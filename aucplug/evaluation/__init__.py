"""The one walk over slices, scores and metrics, and the table that it gives."""
