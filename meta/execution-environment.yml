---
# What ansible-builder installs for this collection, in any execution environment.
version: 1
dependencies:
  system: meta/bindep.txt
