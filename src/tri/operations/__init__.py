"""What a user can ask of tri. The command line, MCP and the dashboard all call these."""
