"""The posteriors that would follow the results of a design, before any has been measured."""
