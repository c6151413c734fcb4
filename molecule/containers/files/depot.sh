#!/bin/sh
# Run a registry, and put the base image in it.
set -eu
usermod --append --groups docker ops
cat >/etc/docker/registry/config.yml <<END
version: 0.1
storage: {filesystem: {rootdirectory: /var/lib/docker-registry}}
http: {addr: ":5000"}
END
systemctl restart docker-registry
docker import --change "ENV PATH=/usr/local/bin:/usr/bin" /srv/base/root.tar depot:5000/vllm-base:stable
docker push depot:5000/vllm-base:stable
