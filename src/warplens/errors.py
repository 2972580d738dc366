"""The base of every error that is meant for a user."""


class WarplensError(Exception):
    """A problem that the user can mend. Its message names the cause and the remedy."""
