"""The filters: one small file for each rule."""
