"""One module or package for each verb."""
