"""The skill that teaches an agent to be the strategist, and its installer."""
