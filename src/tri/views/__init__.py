"""A run's state, rendered for agents, people and CI."""
