"""Where bytes live: input paths, compression and the commit."""
