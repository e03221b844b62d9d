"""The classes of the `air` model, and its training frames with randomised impairments."""
