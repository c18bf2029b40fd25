"""All compiled code: plain loops over flat arrays, built by Numba."""
