"""What formulas share: each is computed once, on demand, and only read."""
