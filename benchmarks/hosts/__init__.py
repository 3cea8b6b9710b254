"""Two web and two worker hosts in network namespaces, with partitions, killed hosts and a wrong clock."""
