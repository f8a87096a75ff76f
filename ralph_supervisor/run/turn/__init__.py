"""One turn of the loop: wait, assign, call, gather the evidence, judge. See `steps`."""
