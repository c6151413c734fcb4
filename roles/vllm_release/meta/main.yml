---
galaxy_info:
  author: The glm_fleet.ampere maintainers
  description: Make the plan that the other roles read
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
  standalone: false
dependencies: []
