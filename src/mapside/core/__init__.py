"""What every layer shares: cells, the memory budget, the report and errors."""
