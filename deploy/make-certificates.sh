#!/bin/sh
# Makes a private authority, and certificates for a daemon and its clients, in the current folder.
#
#   make-certificates.sh DAEMON_HOST [LINK/END | READER]...
#   make-certificates.sh 192.0.2.10 lab/tx lab/rx viewer
#
# LINK/END may steer that end, and a/tx,b/tx is one agent for several; any other name may only read.
# Files that exist are kept, so run it again to add a client.
# Keep authority.key off the boards: whoever has it can steer.
set -eu
umask 077
host=${1:?usage: make-certificates.sh DAEMON_HOST [LINK/END | READER]...}
shift

issue() { # name, then further options for openssl
    name=$1
    shift
    [ -e "$name.pem" ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
        -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@"
}
sign() { # name, purpose, alternative name
    issue "$1" -CA authority.pem -CAkey authority.key -addext basicConstraints=critical,CA:FALSE \
        -addext "extendedKeyUsage=$2" -addext "subjectAltName=$3"
}

issue authority -addext keyUsage=critical,keyCertSign
case $host in
    *:*) sign daemon serverAuth "IP:$host" ;;
    *[!0-9.]*) sign daemon serverAuth "DNS:$host" ;;
    *) sign daemon serverAuth "IP:$host" ;;
esac
for client; do
    first=${client%%,*}
    sign "$(printf %s "$first" | tr / -)" clientAuth "URI:beamvis://$(printf %s "$client" | sed 's|,|,URI:beamvis://|g')"
done
