"""A stack as one sample of `refine`, `resegment-labels` or `evaluate`."""
