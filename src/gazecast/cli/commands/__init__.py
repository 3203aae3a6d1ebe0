"""One module for each command, named after it, whose `run` function is the command."""
