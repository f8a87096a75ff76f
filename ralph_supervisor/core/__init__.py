"""Every decision of a run. Facts and the time go in, values come out; nothing here does I/O."""
