"""Many decisions on a snapshot, returned as data. Nothing here changes the cluster that it is given."""
