"""The decisions. Facts and the time go in, a value comes out; nothing here does I/O."""
