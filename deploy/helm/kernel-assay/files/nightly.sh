#!/usr/bin/env bash
# The arguments are submit's, then --, then diff's. The exit status is 1 for a regression, and
# for a night that was cancelled or has only errors.
set -euo pipefail
submit=()
while [[ $1 != -- ]]; do
  submit+=("$1")
  shift
done
shift
service=(--server "$SERVER" --tls-ca "$SECRETS/ca.crt" --token-file "$SECRETS/nightly.token")

# With the Job's id as its key, a pod that replaces this one takes up the same batch.
batch=$(assay submit "${submit[@]}" --key "$JOB" --label "system=$SYSTEM" "${service[@]}" | tail -n 1)
# This is for the log. Its status speaks of single kernels too, and a fault of the service stops diff.
assay results "$batch" --wait "${service[@]}" || true
assay diff "$batch" --wait --label "system=$SYSTEM" "$@" "${service[@]}"
