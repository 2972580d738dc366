"""The probes that come with warplens. Each is loaded as a user's file is, not imported."""
