"""The plan that cluster plugins share."""
