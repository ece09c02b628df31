#!/bin/sh
# Makes the certificates between kube-scheduler and an attached extender, in FOLDER:
#   ca.crt, ca.key          an authority for this one purpose; whoever it signs for can bind any pod
#   tls.crt, tls.key        the extender's, for the name stowage-extender
#   client.crt, client.key  kube-scheduler's
# Run it again to renew the last two pairs, which are good for a year. The authority is kept.
set -eu
umask 077
mkdir -p "${1:?usage: certificates.sh FOLDER}"
cd "$1"

if [ ! -e ca.key ]; then
  openssl ecparam -name prime256v1 -genkey -noout -out ca.key
  printf '%s\n' '[req]' 'distinguished_name=req' '[ca]' 'basicConstraints=critical,CA:TRUE' \
    'keyUsage=critical,keyCertSign' 'subjectKeyIdentifier=hash' > extensions
  openssl req -x509 -new -sha256 -key ca.key -subj /CN=stowage-ca -days 3650 \
    -config extensions -extensions ca -out ca.crt
fi

issue() { # FILE NAME PURPOSE
  printf '%s\n' "subjectAltName=DNS:$2" "extendedKeyUsage=$3" 'authorityKeyIdentifier=keyid' > extensions
  openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"
  openssl req -new -key "$1.key" -subj "/CN=$2" |
    openssl x509 -req -sha256 -CA ca.crt -CAkey ca.key -set_serial "0x$(openssl rand -hex 16)" -days 365 \
      -extfile extensions -out "$1.crt"
}

issue tls stowage-extender serverAuth
issue client kube-scheduler clientAuth
rm extensions
