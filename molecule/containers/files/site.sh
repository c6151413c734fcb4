#!/bin/sh
# What the administrator of any host would have done. The hosts have no udev, and the registry has no certificate.
set -eu
mknod --mode=666 /dev/fuse c 10 229
mkdir -p /etc/docker /etc/containers/registries.conf.d /etc/containers/containers.conf.d /usr/local/lib/standins
echo '{"insecure-registries": ["depot:5000"], "bridge": "none", "iptables": false}' >/etc/docker/daemon.json
printf '[[registry]]\nlocation = "depot:5000"\ninsecure = true\n' >/etc/containers/registries.conf.d/depot.conf
# A lab host may not set limits.
printf '[containers]\ndefault_ulimits = []\n' >/etc/containers/containers.conf.d/lab.conf
