"""The command line. A command runs inside the service when it can, and draws on the client."""
