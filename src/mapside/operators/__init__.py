"""What jobs share: keys, the shuffle and the key table."""
