"""The arithmetic, on checked and contiguous arrays. NumPy sorts and Numba scans."""
