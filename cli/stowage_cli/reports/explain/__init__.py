"""Why a pod fits each node or does not."""
