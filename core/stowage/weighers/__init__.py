"""The weighers: one small file for each."""
