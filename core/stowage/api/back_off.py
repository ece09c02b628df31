"""How long kube-scheduler may leave a refused pod before it tries it again."""

# The podMaxBackoffSeconds of Stowage's own scheduler. Until it ends, a pod is tried only while no other is queued, so
# many that can never be placed do not delay new ones. It is half of the time for which room is held by default.
LONGEST_BACK_OFF_SECONDS = 60
# Before 1.33 an idle scheduler waits out the back-off too, so a woken pod would always pay for a long one.
LONGEST_BACK_OFF_FROM_MINOR = 33
STOCK_BACK_OFF_SECONDS = 10
# Room that waits for a pod's next try must last this long.
NEXT_TRY_SECONDS = LONGEST_BACK_OFF_SECONDS + 20
