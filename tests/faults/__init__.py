"""Kills servers and databases under load, and fills their disks. Run by `make faults`."""
