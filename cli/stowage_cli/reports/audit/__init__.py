"""The rules that are broken now, and what losing some nodes would strand."""
