"""From Prometheus to a page: the clients, the watch loop and its replay."""
