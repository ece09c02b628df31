"""What filters and weighers know about a host: its aggregates' metadata, its facts and its books."""
