"""The process that runs users' Python functions. It imports no NumPy, and so starts at once."""
