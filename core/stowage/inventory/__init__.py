"""What a host has, what a pod requests, and what is allocated to the pods on a host."""
