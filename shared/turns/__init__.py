"""From a request to its answers: the budget, the queue, the turn and its delivery."""
