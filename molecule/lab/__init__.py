"""A fleet of real systemd hosts on one Linux machine. See docs/lab.md."""
