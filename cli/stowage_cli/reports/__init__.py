"""What `explain`, `simulate`, `audit` and `map` work out, and how they print it. None of it writes to a cluster."""
