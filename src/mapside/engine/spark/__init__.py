"""The engine for a cluster. Spark schedules, shuffles and recovers; see `driver` and `node`."""
