"""Getting a team ready: the steps of `agenthub init` and the checks of `agenthub doctor`."""
