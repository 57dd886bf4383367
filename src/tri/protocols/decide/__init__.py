"""`tri decide`: independent deciders, and a vote that code counts."""
