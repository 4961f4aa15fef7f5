"""Install skillmem in the agents, and remove it."""
