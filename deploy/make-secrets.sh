#!/usr/bin/env bash
# Makes a new folder with a coordinator's certificate and key, its tokens file, four tokens, and
# a password for Grafana.
#
# Usage: make-secrets.sh FOLDER [NAME...]
#
# The certificate lasts a year, and is for localhost and each NAME, a host's name or an IP address.
set -euo pipefail

if (($# == 0)) || [[ $1 == -* ]]; then
  sed -n '2,7s/^# \?//p' "$0" >&2
  exit 2
fi
folder=$1
if [[ -e $folder ]]; then
  echo "$folder exists, and may hold secrets that are in use." >&2
  exit 2
fi

names=DNS:localhost,IP:127.0.0.1
for name in "${@:2}"; do
  if [[ $name =~ ^[0-9.]+$ || $name =~ ^[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*$ ]]; then
    names+=,IP:$name
  elif [[ $name =~ ^[A-Za-z0-9*][A-Za-z0-9._-]*$ ]]; then
    names+=,DNS:$name
  else
    echo "\"$name\" is neither a host's name nor an IP address." >&2
    exit 2
  fi
done

mkdir -m 700 -- "$folder"
trap 'rm -r "$folder"' ERR
openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out "$folder/tls.key"
openssl req -x509 -key "$folder/tls.key" -days 365 -subj /CN=assay \
  -addext "subjectAltName=$names" -out "$folder/tls.crt"
cp "$folder/tls.crt" "$folder/ca.crt"

# The lines that `assay token` writes, so that a host with only containers needs no assay.
for grant in worker:work nightly:submit,read prometheus:read admin:submit,read,admin; do
  token=assay_$(openssl rand -hex 32)
  echo "$token" >"$folder/${grant%:*}.token"
  echo "${grant/:/ } $(printf %s "$token" | sha256sum | cut -d ' ' -f 1)" >>"$folder/tokens.txt"
done
openssl rand -hex 16 >"$folder/grafana.password"

# The folder keeps others out. Compose mounts single files, for containers that run as other users.
chmod 644 "$folder"/*
