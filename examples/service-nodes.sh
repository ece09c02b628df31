#!/bin/sh
# Runs COMMAND... NODE for each node that a MovePlan hands over for service, and uncordons the node when that succeeds.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 PLAN COMMAND..." >&2; exit 2; }
plan=$1
shift

while true; do
  # One read, since in other phases waitingFor names pods.
  status=$(kubectl get moveplan "$plan" -o jsonpath='{.status.phase} {.status.waitingFor[*]}')
  case ${status%% *} in
    Succeeded) exit 0 ;;
    Failed) kubectl get moveplan "$plan" >&2; exit 1 ;;
    Waiting)
      # The list may be out of date after any one node, so it is read again each time.
      for node in ${status#* }; do
        # A node stays in the list from its uncordon until it is Ready.
        if [ "$(kubectl get node "$node" -o jsonpath='{.spec.unschedulable}')" = true ]; then
          "$@" "$node"
          kubectl uncordon "$node"
          continue 2
        fi
      done ;;
  esac
  sleep 1
done
