"""The kube-scheduler extender: verbs, reservations, waking and metrics."""
