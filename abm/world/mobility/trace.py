"""Users who replay a recorded trace."""
