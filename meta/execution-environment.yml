---
# What ansible-builder installs for this collection, in any execution environment.
dependencies:
  system: meta/bindep.txt
