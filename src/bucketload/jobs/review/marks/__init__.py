"""What a review does with tombstones and with the marks of groups."""
